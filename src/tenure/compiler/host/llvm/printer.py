"""Prints a scalar graph as one LLVM function, which native/compiler/generated.cpp drives."""

from collections.abc import Sequence

from tenure.compiler.host.llvm.instructions import Instructions
from tenure.compiler.host.llvm.lanes import Lanes
from tenure.compiler.host.llvm.loop_state import LoopState
from tenure.compiler.host.llvm.memory import Memory
from tenure.compiler.host.llvm.targets import Target
from tenure.compiler.host.llvm.text import Text
from tenure.compiler.lowering.program import Program
from tenure.compiler.scalar.graph import Call, Check, Loop, Part, ScalarGraph, Store, Stretch, cost

# The fields of Passage in native/compiler/machine_code.h, which are 8 bytes each.
PASSAGE = ("cells", "systems", "strides", "tiles", "rare", "until_poll", "poll", "call")

# LLVM's time is quadratic in the length of a basic block, and it reorders a long one for the worse.
_BLOCK_LENGTH = 48
_LONGEST_WITHOUT_POLLS = 1_000_000
# The driver polls by the likely cost of its tiles, which a loop with a higher limit may pass many times over.
_MOST_TURNS_WITHOUT_POLLS = 128


def print_module(
    program: Program, graph: ScalarGraph, target: Target, vectors: int, packed: dict[int, int]
) -> str:
    """A tile is that many vectors. `packed` has the size of each argument that has no gaps."""
    text = Text(program.dtype, target)
    for field in PASSAGE:
        text.lines.append(f"%at_{field} = getelementptr i64, ptr %passage, i64 {PASSAGE.index(field)}")
    text.lines += [f"%{field} = load ptr, ptr %at_{field}" for field in PASSAGE[:3]]
    text.lines += ["%count = load i64, ptr %at_tiles", "%is_prologue = icmp eq i64 %count, 0"]
    text.branch("br i1 %is_prologue, label %prologue, label %body", "prologue")
    printer = _Printer(text, Memory(text, program, vectors, packed), 1)
    printer.parts(graph.prologue)
    printer.leave_if_rare()

    text.branch("ret void", "body")
    text.lines.append("%tile = phi i64 [0, %entry], [%next, %latch]")
    text.forget()
    printer = _Printer(text, Memory(text, program, vectors, packed), vectors)
    printer.start_tile(graph.body)
    printer.parts(graph.body)
    printer.leave_if_rare()
    text.branch("br label %latch", "latch")
    text.lines += [
        "%next = add i64 %tile, 1",
        "%left = sub i64 %count, %next",
        "store i64 %left, ptr %at_tiles",
    ]
    text.lines += [
        "%more = icmp sgt i64 %left, 0",
        "br i1 %more, label %body, label %leave",
        "leave:",
        "ret void",
    ]
    width = 8 * target.vector_bytes
    attributes = (
        f'"min-legal-vector-width"="{width}" "prefer-vector-width"="{width}" "probe-stack"="inline-asm"',
        'nounwind alignstack(64) "stackrealign"',  # Otherwise spills cross cache lines in half of all runs.
    )
    head = f"define void @run(ptr %passage) {' '.join(attributes)} {{"
    return text.finish(head)


class _Printer:
    def __init__(self, text: Text, memory: Memory, vectors: int) -> None:
        self._text, self._memory = text, memory
        self._vectors = [Instructions(text) for _ in range(vectors)]
        self._lanes = Lanes(text, self._vectors)
        self._prefetches: list[tuple[str, int]] = []
        self._prefetch_rate = self._prefetches_due = 0.0

    def start_tile(self, body: list[Part]) -> None:
        """Prefetches are spread through the tile, so that they never fill the core's queue of misses."""
        self._memory.start_tile()
        self._prefetches = list(self._memory.lines_ahead())[::-1]
        outside_loops = sum(len(part.statements) for part in body if isinstance(part, Stretch))
        self._prefetch_rate = (len(self._prefetches) + 1) / max(outside_loops, 1)

    def parts(self, parts: Sequence[Part]) -> None:
        for part in parts:
            self._text.forget()
            if isinstance(part, Stretch):
                self._stretch(part)
            elif isinstance(part, Loop):
                (self._masked_loop if part.mask else self._loop)(part)
            elif isinstance(part, Call):
                self._lanes.call(part.step, self._memory.turn)
            else:
                self.leave_if_rare()

    def leave_if_rare(self) -> None:
        text, lanes = self._text, self._lanes
        if lanes.has_checks or lanes.has_calls:
            rare, label = lanes.rare(), text.new_label("stay")
            text.lines.append(f"store i64 {rare}, ptr %at_rare")
            text.branch(f"br i1 {text.value(f'icmp ne i64 {rare}, 0')}, label %leave, label %{label}", label)
            lanes.has_checks = lanes.has_calls = False

    def _stretch(self, stretch: Stretch) -> None:
        text, memory = self._text, self._memory
        memory.start_stretch(stretch)
        for count, x in enumerate(stretch.statements, 1):
            for index, vector in enumerate(self._vectors):
                if isinstance(x, Store):
                    memory.store(vector.value(x.value), x.place, index)
                elif isinstance(x, Check):
                    self._lanes.check(x.value, index)
                elif x.operation == "gather":
                    vector.values[x] = memory.gather(x, vector.value(x.inputs[0]), index)
                elif x.operation == "load":
                    vector.values[x] = memory.load(x.detail, index)
                else:
                    vector.compute(x)
            if memory.turn == "0" and not self._lanes.live:
                self._prefetch()
            if count % (_BLOCK_LENGTH // len(self._vectors)) == 0:
                label = text.new_label("block")  # An empty `callbr` is a jump that LLVM cannot remove.
                text.branch(f'callbr void asm "", ""() to label %{label} []', label)

    def _prefetch(self) -> None:
        text = self._text
        self._prefetches_due += self._prefetch_rate
        while self._prefetches and self._prefetches_due >= 1:
            self._prefetches_due -= 1
            text.declarations["declare void @llvm.prefetch.p0(ptr, i32, i32, i32)"] = None
            address = text.address(*self._prefetches.pop())
            text.lines.append(f"call void @llvm.prefetch.p0(ptr {address}, i32 0, i32 3, i32 1)")

    def _loop(self, loop: Loop) -> None:
        text, name, state = (
            self._text,
            self._text.new_label("loop"),
            LoopState(self._vectors, self._lanes, loop),
        )
        turn, outer = f"%{name}_turn", self._memory.turn
        head = state.open(text, name)
        self._memory.turn = turn
        self.parts(loop.body)
        self._memory.turn = outer
        if cost([loop], at_worst=True) > _LONGEST_WITHOUT_POLLS:
            self._poll(1 + cost(loop.body))
        following = text.value(f"add i64 {turn}, 1")
        again = text.value(f"icmp ult i64 {following}, {loop.turns}")
        if loop.proceed:
            proceeds = self._lanes.any([vector.mask(loop.proceed) for vector in self._vectors])
            again = text.value(f"and i1 {again}, {proceeds}")
        text.lines[head] = state.phis(text, name, following)
        text.branch(f"br i1 {again}, label %{name}, label %{name}_end", f"{name}_end")

    def _masked_loop(self, loop: Loop) -> None:
        """The test comes before each turn, so the phis hold the results. An arm has them where it joins."""
        text, lanes, name = self._text, self._lanes, self._text.new_label("masked")
        state, is_arm, outer = LoopState(self._vectors, lanes, loop), loop.turns == 1, lanes.live
        head = -1 if is_arm else state.open(text, name)
        residues, turn = list(lanes.residues), f"%{name}_turn"
        self.parts(loop.body[:1])
        assert loop.mask
        lanes.narrow(loop.mask)
        runs = lanes.any_live(usual=not is_arm)
        if is_arm:
            state.before = text.block
        else:
            runs = text.value(f"and i1 {runs}, {text.value(f'icmp ult i64 {turn}, {loop.turns}')}")
        text.branch(f"br i1 {runs}, label %{name}_body, label %{name}_end", f"{name}_body")

        self.parts(loop.body[1:])
        if state.has_checks:
            lanes.keep_outside(residues)
        if is_arm:
            phis = state.phis(text, name, None)
            text.branch(f"br label %{name}_end", f"{name}_end")
            text.lines.append(phis)
        else:
            if loop.turns > _MOST_TURNS_WITHOUT_POLLS or cost([loop], at_worst=True) > _LONGEST_WITHOUT_POLLS:
                self._poll(1 + cost(loop.body))
            text.lines[head] = state.phis(text, name, text.value(f"add i64 {turn}, 1"))
            text.branch(f"br label %{name}", f"{name}_end")
        state.become_phis(name)
        lanes.live = outer

    def _poll(self, cycles: int) -> None:
        """Let a long loop notice Ctrl-C."""
        text, label = self._text, self._text.new_label("poll")
        left = text.value(f"sub i64 {text.value('load i64, ptr %at_until_poll')}, {min(cycles, 2**40)}")
        text.lines.append(f"store i64 {left}, ptr %at_until_poll")
        is_due, rarely = text.value(f"icmp slt i64 {left}, 0"), '!prof !{!"branch_weights", i32 1, i32 10000}'
        text.branch(f"br i1 {is_due}, label %{label}, label %{label}_end, {rarely}", label)
        stop = text.value(f"call zeroext i1 {text.value('load ptr, ptr %at_poll')}(ptr %passage)")
        text.branch(f"br i1 {stop}, label %leave, label %{label}_end", f"{label}_end")
