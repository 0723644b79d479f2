"""Rotations and normal distributions against SciPy, made inside the function and outside it."""

import itertools
import warnings

import numpy as np
import pytest
from scipy import stats
from scipy.spatial import transform

import tenure as tn
from tests.compiler.tracing.oracle import assert_agrees, check, compiled, draw, module

Rotation = transform.Rotation
SEQUENCES = ["".join(s) for s in itertools.product("xyz", repeat=3) if s[0] != s[1] != s[2]]
NAMES = {
    "R": Rotation,
    "transform": transform,
    "stats": stats,
    "norm": stats.norm,
    "mvn": stats.multivariate_normal,
    "mount": Rotation.from_euler("zy", [0.3, 2.0]),
    "slerp": transform.Slerp([0, 1, 2], Rotation.from_rotvec(np.eye(3) * 3)),
    "noise": stats.norm(1, scale=2),
    "density": stats.norm(1, 2).pdf,
    "prior": stats.multivariate_normal([1, 2, 3], np.eye(3) + 1),
}


def written(expression):
    source = f"""def f(q, v, m):
    r, many, cov = R.from_quat(q), R.from_rotvec(m), m @ m.T + np.eye(3)
    return {expression}"""
    return module("user", source, **NAMES).f


@pytest.mark.parametrize(
    "expression",
    [
        "r.as_quat(), r.as_quat(True, scalar_first=True), r.as_matrix(), r.as_rotvec(True), r.as_mrp()",
        "many.as_quat(), many.as_matrix(), many.as_rotvec(), many.as_euler('ZYX', True), many.magnitude()",
        "R(q).as_quat(), transform.Rotation.from_quat([*v, 1], scalar_first=True).as_quat()",
        "R.from_rotvec(v * 1e-4).as_rotvec() * 1e4, R.from_rotvec(0 * v).as_quat(), R.from_mrp(v).as_quat()",
        "R.from_matrix(many.as_matrix()).as_quat(), R.from_matrix(r.as_matrix() + m / 20).as_quat()",
        "R.from_euler('z', v[0], degrees=True).as_quat(), R.from_euler('XY', m[:, :2]).as_quat()",
        "r.apply(v), r.apply(m), many.apply(v, inverse=True), many.apply(m), r.apply([1, 0, 0])",
        "(r * many).as_quat(), (mount * r.inv() * mount).as_quat(), mount.apply(v), mount.inv().apply(m)",
        "(r**2).as_quat(), (r**-1).as_quat(), (many ** v[0]).as_quat(), (mount ** v[0]).as_quat()",
        "many[1].as_quat(), many[:2].as_quat(), len(many) * v, [x.magnitude() for x in many]",
        "R.concatenate([r, mount, many]).as_quat(), many.mean(v * v).as_matrix(), many.approx_equal(r, 2)",
        "R.align_vectors(m, cov, v * v)[0].as_quat(), R.align_vectors(m, cov)[1]",
        "R.align_vectors(v, m[0])[0].as_quat(), R.align_vectors([v], [-2 * v])[0].as_matrix()",
        "R.identity().apply(v), R.create_group('T')[3].apply(v), R.from_euler('x', 1).as_matrix() @ v",
        "transform.Slerp([0, 1], R.from_rotvec([[0, 0, 1], [1, 0, 0]]))(0.3).as_matrix() @ v",
        "transform.Slerp([0, 1, 3], many)(np.sin(v) + 1.5).as_quat(), slerp(np.cos(v[0]) + 1).as_quat()",
        "transform.Slerp([0, 1, 3], many)(0).as_quat(), slerp([0.5, 2]).apply(v)",
        "v * (callable(noise) or hasattr(noise, '__len__')), v * stats.kstest([0, 1], norm.cdf).statistic",
        "v * isinstance(r, R) * isinstance(mount, R) * (type(r) is R) * (not isinstance(v, R)) * r.single",
        "[getattr(norm, n)(m, v, q[0]) for n in ('pdf', 'logpdf', 'cdf', 'logcdf', 'sf', 'logsf', 'ppf')]",
        "stats.norm.isf(v), norm.interval(0.9, v), norm(v, scale=q[0] ** 2).logpdf(1), norm(v, 2).entropy()",
        "noise.logpdf(v), density(v), noise.std() * v, norm(2, 3).cdf(v), norm(v, 3).var(), norm.pdf(9 * v)",
        "mvn.logpdf(v, m[0], cov), mvn.pdf(m, cov=cov), mvn.pdf(v, v, 2), mvn.pdf(v, q[:3], v * v)",
        "mvn.pdf(v, 1, 2), mvn.logpdf(v[0]), mvn.pdf(m[None], v), mvn.entropy(v, cov), mvn(v, cov).cov",
        "prior.logpdf(v), prior.pdf(m), prior.mean + v, stats.multivariate_normal(v, cov).logpdf([1, 2, 3])",
        "[mvn.logpdf(x, None, c, True) for x in (v, m[:, 0]) for c in (cov, m[:, :2] @ m[:, :2].T)]",
    ],
)
def test_it_matches_scipy(expression):
    check(written(expression), (4,), (3,), (3, 3))


@pytest.mark.parametrize("sequence", [*SEQUENCES, *map(str.upper, SEQUENCES)])
def test_euler_angles_also_in_gimbal_lock(sequence):
    angles = np.random.default_rng(0).uniform(-3, 3, (14, 3))
    angles[:8, 1] = np.repeat([0, np.pi, np.pi / 2, -np.pi / 2], 2)

    def there_and_back(angles):
        rotation = Rotation.from_euler(sequence, angles)
        return rotation.as_quat(), rotation.as_euler(sequence)

    with warnings.catch_warnings(action="ignore", category=UserWarning):
        assert_agrees(there_and_back, angles, fast=tn.compile("(3)", engine="interpreted")(there_and_back))


def test_a_branch_may_choose_between_objects():
    mount, noise = NAMES["mount"], NAMES["noise"]

    def function(v):
        r = Rotation.from_rotvec(v)
        turns = r.inv() if v[0] > 0 else r, mount if v[1] > 0 else r, mount if v[2] > 0 else mount.inv()
        return [turn.as_quat() for turn in turns], (noise if v[0] > 0 else stats.norm(v[1])).pdf(v)

    assert_agrees(function, np.array([[1.0, 2, 3], [-1, -2, -3], [1, -2, 3]]))


def test_a_loop_may_carry_a_rotation():
    def function(v):
        total, count = Rotation.identity(), 0
        while count < v @ v:
            total, count = total * Rotation.from_rotvec(v), count + 1
        return total.as_quat()

    check(function, (3,))


def test_a_change_to_an_object_from_outside_is_noticed():
    turns, noise, prior = Rotation.identity(2), stats.norm(scale=2), stats.multivariate_normal([0.0, 0, 0])

    def function(v):
        return turns.apply(v), noise.pdf(v), prior.pdf(v)

    fast = compiled(function, (3,))
    for change in (
        lambda: None,
        lambda: turns.__setitem__(0, Rotation.from_rotvec([1, 2, 3])),
        lambda: noise.kwds.update(scale=3),
        lambda: prior.mean.fill(1),
    ):
        change()
        assert_agrees(function, *draw((3,)), fast=fast)


@pytest.mark.parametrize(
    ("expression", "status"),
    [
        ("R.from_quat(x * np.ones(4)).as_quat()", 4),
        ("R.from_matrix(np.diag([1, 1, 2 * x - 1])).as_quat()", 4),
        ("mvn.pdf([0, 0], cov=np.diag([1, x + 1e-12]))", 2),
        ("mvn.pdf([0, 0], cov=np.diag([1, x - 1]), allow_singular=True)", 4),
    ],
)
def test_bad_input_fails_its_own_system(expression, status):
    function, info = module("user", f"f = lambda x: {expression}", **NAMES).f, np.empty(2, np.int32)
    result = tn.compile("()")(function)([0.0, 2.0], info=info)
    assert info.tolist() == [status, 0]
    np.testing.assert_allclose(result[1], function(2.0))


@pytest.mark.parametrize(
    ("expression", "advice"),
    [
        ("r.as_davenport(np.eye(3), 'e')", "these can: from_quat"),
        ("R.from_davenport(np.eye(3), 'e', v)", "these can: from_quat"),
        ("many.mean(axis=0)", "axis"),
        ("r", "returns a Rotation"),
        ("norm.rvs(v)", "these can: pdf"),
        ("noise.rvs() + v", "draw the numbers outside"),
        ("prior.cdf(v)", "these can: logpdf"),
        ("mvn.pdf(v, cov=stats.Covariance.from_diagonal([1, 2, 3]))", "Covariance"),
        ("stats.gamma.pdf(v, 2)", "scipy.stats.gamma_gen.pdf needs the numbers"),
    ],
)
def test_the_rest_is_refused(expression, advice):
    with pytest.raises(tn.TraceError, match=advice):
        check(written(expression), (4,), (3,), (3, 3))
