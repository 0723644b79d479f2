"""The shared operator graph, against an executor that runs byte by byte in a planned arena."""

import random

import tenure as tn
from tenure.models.graph import Graph, Operator
from tenure.models.lifetimes import Timeline
from tenure.models.sharing import shared_bytes, with_sharing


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
    sizes = dict.fromkeys("abcd", 8)
    assert shared_bytes(timeline, sizes, "d") == dict.fromkeys("bcd", ("a", 0))
    assert shared_bytes(timeline, sizes, "bd") == dict.fromkeys("bc", ("a", 0))
    assert shared_bytes(timeline, dict.fromkeys("bcd", 8), "d") == dict.fromkeys("cd", ("b", 0))


def test_a_slice_is_overwritten_only_once_its_halo_is_dead():
    operators = [
        Operator(("x",), ("top",), view_of="x"),
        Operator(("x",), ("low",), view_of="x", view_shift=3),
        Operator(("top",), ("p",), overwrites=("top",)),
        Operator(("low",), ("q",), overwrites=("low",)),
        Operator(("p", "q"), ("y",), parts=(("p", 0), ("q", 5))),
    ]
    sizes = {"x": 8, "y": 10, **dict.fromkeys(("top", "low", "p", "q"), 5)}
    places = shared_bytes(Timeline([Graph(("x",), ("y",), operators)]), sizes, "y")
    assert places == {"top": ("x", 0), "low": ("x", 3), "q": ("x", 3), "p": ("y", 0)}


def random_network(generator):
    sizes, operators = [generator.randint(1, 8)], []
    for result in range(1, 20):
        x, y = generator.choices(range(max(result - 4, 0), result), k=2)
        size, kind = sizes[x], generator.choice(["slice", "join", "element-wise", "other"])
        if kind == "slice":
            size = generator.randint(1, sizes[x])
            operators.append(
                Operator((x,), (result,), view_of=x, view_shift=generator.randint(0, sizes[x] - size))
            )
        elif kind == "join":
            size += sizes[y]
            operators.append(Operator((x, y), (result,), parts=((x, 0), (y, sizes[x]))))
        else:
            equal = tuple(t for t in (x, y) if sizes[t] == size and kind == "element-wise")
            operators.append(Operator((x, y), (result,), overwrites=equal))
        sizes.append(size)
    return Graph((0,), (generator.randrange(19), 19), operators), dict(enumerate(sizes))


def execute(graph, sizes, offsets):
    """Each operator writes one byte at a time, and reads its operands afresh for each."""
    memory = {offsets[0] + k: k for k in range(sizes[0])}

    def read(tensor):
        return tuple(memory[offsets[tensor] + k] for k in range(sizes[tensor]))

    for operator in graph.operators:
        (result,) = operator.writes
        for k in range(sizes[result]):
            if operator.view_of is not None:
                value = memory[offsets[operator.view_of] + operator.view_shift + k]
            elif operator.parts:
                part, shift = operator.parts[k >= operator.parts[1][1]]
                value = memory[offsets[part] + k - shift]
            else:
                operands = (read(t)[k] if t in operator.overwrites else read(t) for t in operator.reads)
                value = hash((result, k, *operands))
            memory[offsets[result] + k] = value
    return [read(tensor) for tensor in graph.outputs]


def test_sharing_never_changes_what_a_network_computes():
    saved = 0
    for seed in range(300):
        graph, sizes = random_network(random.Random(seed))
        timeline = Timeline([graph])
        blocks = {t: tn.Block(str(t), *span, sizes[t]) for t, span in timeline.spans.items()}
        plan = tn.plan(with_sharing(blocks, shared_bytes(timeline, sizes, graph.outputs)), effort=0.001)
        apart = {t: 10**6 * t for t in sizes}
        assert execute(graph, sizes, {t: plan.offsets[str(t)] for t in sizes}) == execute(
            graph, sizes, apart
        ), seed
        saved += plan.size < tn.plan(blocks.values(), effort=0).lower_bound
    assert saved > 200
