"""The shared operator graph, against an executor that keeps track of what each root's bytes hold."""

import random

import pytest

from tenure.models.graph import Graph, Operator
from tenure.models.lifetimes import Timeline
from tenure.models.sharing import shared_bytes


def test_an_operator_takes_the_steps_of_its_subgraphs():
    body = Graph(("p",), ("r",), [Operator(("p",), ("q",)), Operator(("q",), ("r",))])
    main = Graph(("x",), ("z",), [Operator(("x",), ("y",), subgraphs=(1,)), Operator(("y", "state"), ("z",))])
    timeline = Timeline([main, body])
    assert timeline.steps == [*body.operators, main.operators[1]]
    assert timeline.spans == {
        "x": (0, 2),
        "y": (0, 3),
        "state": (0, 3),
        "z": (2, 3),
        "p": (0, 1),
        "q": (0, 2),
        "r": (1, 2),
    }


def test_a_chain_shares_one_root_until_a_tensor_is_kept():
    operators = [
        Operator(("a",), ("b",), overwrites=("a",)),
        Operator(("b",), ("c",), view_of="b"),
        Operator(("c", "b"), ("d",), overwrites=("c", "b")),
    ]
    timeline = Timeline([Graph(("a",), ("d",), operators)])
    assert shared_bytes(timeline, "abcd", "d") == dict.fromkeys("bcd", "a")
    assert shared_bytes(timeline, "abcd", "bd") == dict.fromkeys("bc", "a")
    assert shared_bytes(timeline, "bcd", "d") == dict.fromkeys("cd", "b")


@pytest.mark.parametrize("seed", range(50))
def test_no_reader_finds_its_operand_overwritten(seed):
    generator, operators = random.Random(seed), []
    for result in range(1, 16):
        reads = tuple(generator.choices(range(max(result - 3, 0), result), k=generator.randint(1, 2)))
        kind = generator.choice([{"view_of": reads[0]}, {"overwrites": reads}, {}])
        operators.append(Operator(reads, (result,), **kind))
    outputs = (generator.randrange(15), 15)
    roots = shared_bytes(Timeline([Graph((0,), outputs, operators)]), range(16), outputs)

    values, held = {0: 0}, {0: 0}
    for result, operator in enumerate(operators, 1):
        assert all(held[roots.get(tensor, tensor)] == values[tensor] for tensor in operator.reads)
        values[result] = result if operator.view_of is None else values[operator.view_of]
        held[roots.get(result, result)] = values[result]
    assert all(held[roots.get(tensor, tensor)] == values[tensor] for tensor in outputs)
