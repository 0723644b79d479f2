"""Stochastic model-predictive control of a lander whose thruster may weaken or stick, on a scenario tree.

The mode of the thruster is a Markov chain, and each node of the tree is one history of modes. The nodes of a
stage are the batch. They reach their parents and children by indexing tables of the whole tree.
"""

from typing import NamedTuple

import numpy as np

import tenure as tn

DT, SLOPE = 0.3, 0.5  # The sideways thrust is at most SLOPE times the upward thrust.
TRANSITIONS = np.array([[0.8, 0.15, 0.05], [0.3, 0.7, 0.0], [0.0, 0.0, 1.0]])  # Sound, weak and stuck.
A = np.kron([[1, DT], [0, 1]], np.eye(3))
B = np.array([np.kron([[DT**2 / 2], [DT]], np.diag(gain)) for gain in ([1, 1, 1], [0.6] * 3, [0, 0, 1])])
FALL = B[0] @ [0, 0, -1.0]
Q, R = np.diag([1, 1, 1, 0.5, 0.5, 0.5]), np.eye(3)


class Tree(NamedTuple):
    """The nodes are numbered stage by stage, so the children of each are consecutive."""

    stages: list[slice]
    mode: np.ndarray
    parent: np.ndarray
    first_child: np.ndarray
    children: np.ndarray
    probability: np.ndarray


def grow(horizon):
    nodes, stages = [(0, -1, 1.0)], [slice(0, 1)]
    for _ in range(horizon):
        for index, (mode, _, probability) in list(enumerate(nodes))[stages[-1]]:
            nodes += [(after, index, probability * p) for after, p in enumerate(TRANSITIONS[mode]) if p]
        stages.append(slice(stages[-1].stop, len(nodes)))
    mode, parent, probability = map(np.array, zip(*nodes, strict=True))
    children = np.bincount(parent[1:], minlength=len(nodes))
    return Tree(stages, mode, parent, 1 + np.cumsum(children) - children, children, probability)


def project(u):
    """The nearest thrust in the cone."""
    sideways, up = np.linalg.norm(u[:2]), u[2]
    if sideways <= SLOPE * up:
        return u
    if SLOPE * sideways <= -up:
        return np.zeros(3)
    up = (SLOPE * sideways + up) / (1 + SLOPE**2)
    return np.append(u[:2] * (SLOPE * up / sideways), up)


@tn.compile("(),(),(n,6),(n,3)")
def advance(mode, parent, states, thrusts):
    return A @ states[parent] + B[mode] @ thrusts[parent] + FALL


@tn.compile("(6),(3),(),(),(),(n),(n,6),()")
def descend(x, u, mode, first_child, children, modes, costates, rate):
    """A node's costate, and its thrust after a step down the gradient of the expected cost."""
    costate, gradient = Q @ x, R @ u
    for k in range(len(TRANSITIONS)):
        if k < children:  # Otherwise the index would be another node's child, or past the end.
            child = first_child + k
            expected = TRANSITIONS[mode, modes[child]] * costates[child]
            costate += A.T @ expected
            gradient += B[modes[child]].T @ expected
    return costate, project(u - rate * gradient)


def simulate(tree, start, thrusts):
    states = np.tile(start, (len(thrusts), 1))
    for stage in tree.stages[1:]:
        states[stage] = advance(tree.mode[stage], tree.parent[stage], states, thrusts)
    return states


def cost(tree, states, thrusts):
    return tree.probability @ (np.vecdot(states @ Q, states) + np.vecdot(thrusts @ R, thrusts)) / 2


def solve(tree, start, iterations=150, rate=0.05):
    """Projected gradient descent with momentum."""
    thrusts = previous = np.zeros((len(tree.mode), 3))
    costates = np.zeros((len(thrusts), 6))
    for _ in range(iterations):
        previous, thrusts = thrusts, thrusts + 0.6 * (thrusts - previous)
        states = simulate(tree, start, thrusts)
        for stage in reversed(tree.stages):
            node = tree.mode[stage], tree.first_child[stage], tree.children[stage]
            costates[stage], thrusts[stage] = descend(
                states[stage], thrusts[stage], *node, tree.mode, costates, rate
            )
    return thrusts


def main():
    tree, start = grow(horizon=8), np.array([3.0, -2.0, 1.0, 0.0, 0.0, -1.0])
    print(f"nodes: {len(tree.mode)}")
    for name, thrusts in (("with no thrust", np.zeros((len(tree.mode), 3))), ("at best", solve(tree, start))):
        print(f"expected cost {name}: {cost(tree, simulate(tree, start, thrusts), thrusts):.3f}")


if __name__ == "__main__":
    main()
