"""Random graphs with nested regions, failures and indices, and a way to run a graph on an engine."""

import numpy as np

import tenure as tn
from tenure.compiler.ir import building
from tenure.compiler.ir.building import Builder, constant, elementwise
from tenure.compiler.ir.evaluator import evaluate
from tenure.compiler.ir.graph import BOOL, Type, View
from tenure.compiler.ir.operations import Failure, Raise
from tenure.compiler.ir.rewriting import inline
from tenure.compiler.ir.verifier import verify
from tenure.compiler.tracing.array import from_view, view_of

SHAPES = ((), (2,), (2, 2), (5, 2), (40, 2))
_RAISES = (
    Raise(Failure.UNCONVERGED, (np.linalg.LinAlgError,), "three"),
    Raise(Failure.RAISED, (ValueError,), "four"),
    Raise(Failure.OUT_OF_RANGE, (IndexError,), "five"),
)


def random_graph(seed, dtype=np.float64):
    """It takes one input of each of the SHAPES."""
    rng = np.random.default_rng(seed)
    with Builder(np.dtype(dtype)).active() as builder:
        writer = _Writer(rng, [builder.argument(Type(shape, builder.dtype)) for shape in SHAPES], 0)
        writer.write(8)
        graph = builder.finish([*writer.values[-3:], writer.pick()])
    verify(graph)
    return graph


def compiled(graph, engine):
    def function(*inputs):
        return tuple(from_view(view, view.dtype) for view in inline(graph, map(view_of, inputs)))

    cores = ",".join(f"({','.join(map(str, node.results[0].shape))})" for node in graph.inputs)
    return tn.compile(cores, engine=engine)(function)


def evaluated(graph, inputs, systems):
    """The results and the statuses. An input without a batch axis is shared."""
    inputs = [
        np.broadcast_to(x, (systems, *node.results[0].shape))
        for x, node in zip(inputs, graph.inputs, strict=True)
    ]
    results, statuses = zip(*(evaluate(graph, system) for system in zip(*inputs, strict=True)), strict=True)
    return [np.stack(result) for result in zip(*results, strict=True)], np.array(statuses)


def _row(view, index):
    return View(view.value, view.layout.row(index))


class _Writer:
    """Adds random statements to the region that is being built. `values` are the floats that it can read."""

    def __init__(self, rng, values, depth):
        self.rng, self.values, self.depth = rng, list(values), depth

    def write(self, statements):
        kinds = [self.arithmetic] * 3 + [self.elementary, self.take, self.put, self.fail, self.factor]
        kinds += [self.cond, self.cond, self.loop, self.scan] * (self.depth < 3)
        for _ in range(statements):
            self.values += kinds[self.rng.integers(len(kinds))]()

    def pick(self, shape=None):
        fitting = [view for view in self.values if shape in (None, view.shape)]
        view = fitting[-min(self.rng.geometric(0.5), len(fitting))]
        return view.transposed() if view.shape == (2, 2) and self.rng.random() < 0.3 else view

    def number(self):
        view = self.pick()
        while view.shape:
            view = _row(view, int(self.rng.integers(view.shape[0])))
        return view

    def mask(self, low=-1, high=1):
        return elementwise("less", constant(self.rng.uniform(low, high)), self.number())

    def arithmetic(self):
        a = self.pick()
        b = self.pick(a.shape) if self.rng.random() < 0.6 else self.number()
        return [elementwise(str(self.rng.choice(["add", "subtract", "multiply", "maximum"])), a, b)]

    def elementary(self):
        return [
            elementwise(str(self.rng.choice(["arctan", "tanh"])), self.pick(SHAPES[self.rng.integers(3)]))
        ]

    def indices(self):
        spread = elementwise("multiply", self.pick((2,)), constant(self.rng.choice([3.1, 29.3])))
        return elementwise("floor", spread) if self.rng.random() < 0.7 else spread

    def take(self):
        table = self.pick(SHAPES[self.rng.integers(2, 5)])
        if self.rng.random() < 0.2:
            table = constant(self.rng.normal(size=table.shape))
        return building.apply("take", table, self.indices())

    def put(self, table=None):
        table = table or self.pick(SHAPES[self.rng.integers(2, 5)])
        return building.apply(
            str(self.rng.choice(["put", "put_add"])), table, self.indices(), self.pick((2, 2))
        )

    def fail(self):
        building.fail(self.mask(1, 3), _RAISES[self.rng.integers(3)])
        return []

    def factor(self):
        return building.apply("cholesky", elementwise("add", self.pick((2, 2)), constant(2.1 * np.eye(2))))

    def inner(self, values=()):
        writer = _Writer(self.rng, [*self.values, *values], self.depth + 1)
        writer.write(self.rng.integers(5))
        return writer

    def update(self, old):
        """The next value of a carry, or the result of an arm."""
        choice = self.rng.random()
        if choice < 0.4 and len(old.shape) == 2:
            return self.put(old)[0]
        return self.pick(old.shape) if choice < 0.7 else elementwise("add", old, self.number())

    def cond(self):
        olds, arms = [self.pick() for _ in range(self.rng.integers(3))], []
        for _ in range(2):
            with building.inner().active() as builder:
                new = olds if self.rng.random() < 0.3 else list(map(self.inner().update, olds))
                arms.append(builder.finish(new))
        return building.cond(self.mask(), *arms)

    def loop(self):
        initial = [self.pick() for _ in range(self.rng.integers(1, 4))]
        with building.inner().active() as builder:
            builder.argument(Type((), BOOL))
            carry = [builder.argument(view.type) for view in initial]
            writer = self.inner(carry)
            body = builder.finish([writer.mask(), *map(writer.update, carry)])
        live, *last = building.while_loop([self.mask(), *initial], body, int(self.rng.integers(5)))
        return [building.convert(live, builder.dtype), *last]

    def scan(self):
        initial, xs = self.pick(), self.pick(SHAPES[self.rng.integers(2, 4)])
        with building.inner().active() as builder:
            carry = builder.argument(initial.type)
            writer = self.inner([carry, builder.argument(Type((2,), builder.dtype))])
            step = builder.finish([writer.update(carry), writer.pick((2,))])
        return building.scan([initial], [xs], step, xs.shape[0], bool(self.rng.integers(2)))
