"""modern_robotics and transforms3d, as they are installed, against a plain loop."""

import numpy as np
import pytest

from tests.compiler.tracing.oracle import assert_agrees, draw

mr = pytest.importorskip("modern_robotics")
t3d = pytest.importorskip("transforms3d")

# A six-joint arm with a spherical wrist: each joint's axis, and a point on it.
AXES = np.eye(3)[[2, 1, 1, 0, 1, 0]]
POINTS = np.array([[0, 0, 0], [0, 0, 0.4], [0, 0, 0.9], [0.2, 0, 0.9], [0.4, 0, 0.9], [0.5, 0, 0.9]])
SCREWS = np.hstack([AXES, np.cross(POINTS, AXES)]).T
HOME = mr.RpToTrans(np.eye(3), [0.6, 0, 0.9])
LINKS = [mr.RpToTrans(np.eye(3), step) for step in np.diff([[0, 0, 0], *POINTS, HOME[:3, 3]], axis=0)]
INERTIAS = [np.diag([0.02, 0.03, 0.01, 1, 1, 1]) * mass for mass in (6, 5, 3, 1, 1, 0.5)]
GRAVITY = np.array([0, 0, -9.81])


def joints():
    """Angles, rates and torques. Joints at zero take other branches than the rest."""
    angles, rates, torques = draw((6,), (6,), (6,))
    angles[0, ::2] = 0
    return angles, rates, torques


def test_arm_kinematics():
    def run(angles):
        pose = mr.FKinSpace(HOME, SCREWS, angles)
        return pose, mr.JacobianSpace(SCREWS, angles), mr.se3ToVec(mr.MatrixLog6(pose))

    assert_agrees(run, joints()[0])


def test_arm_inverse_kinematics():
    def run(target, guess):
        return mr.IKinSpace(SCREWS, HOME, target, guess, 1e-6, 1e-6)

    angles, offsets, _ = draw((6,), (6,), (6,))
    targets = np.array([mr.FKinSpace(HOME, SCREWS, row) for row in angles])
    assert_agrees(run, targets, angles + offsets * [[0], [0.01], [0.1]], tolerance=1e-8)


def test_arm_dynamics():
    def run(angles, rates, torques):
        arm = GRAVITY, np.zeros(6), LINKS, INERTIAS, SCREWS
        return mr.InverseDynamics(angles, rates, torques, *arm), mr.ForwardDynamics(
            angles, rates, torques, *arm
        )

    assert_agrees(run, *joints(), tolerance=1e-8)


def test_logarithms_of_special_rotations():
    half_turns = [np.diag(signs) for signs in ([1.0, -1, -1], [-1, 1, -1], [-1, -1, 1])]
    assert_agrees(mr.MatrixLog3, np.array([np.eye(3), *half_turns, t3d.euler.euler2mat(1, 2, 3)]))


@pytest.mark.parametrize(
    "function",
    [
        lambda q, v: (t3d.euler.euler2mat(*v, "rzxz"), t3d.euler.euler2quat(*v), t3d.euler.quat2euler(q)),
        lambda q, v: t3d.quaternions.mat2quat(t3d.quaternions.quat2mat(q)),
        lambda q, v: (t3d.quaternions.quat2axangle(q), t3d.quaternions.rotate_vector(v, q)),
        lambda q, v: (t3d.axangles.axangle2aff(v, q[0], q[1:]), t3d.quaternions.qexp(q)),
        lambda q, v: t3d.affines.decompose44(t3d.affines.compose(v, t3d.euler.euler2mat(*v), 2 + v, q[1:])),
    ],
)
def test_transforms3d(function):
    q, v = draw((4,), (3,))
    q[0] = [1, 0, 0, 0]
    assert_agrees(function, q, v)
