"""Prints a scalar graph as one LLVM function, which native/compiler/generated.cpp drives."""

from collections.abc import Sequence

from tenure.compiler.host.llvm.instructions import Instructions
from tenure.compiler.host.llvm.memory import Memory
from tenure.compiler.host.llvm.targets import Target
from tenure.compiler.host.llvm.text import Text
from tenure.compiler.lowering.program import Program
from tenure.compiler.scalar.graph import Call, Check, Loop, Part, ScalarGraph, Store, Stretch, cost, walk

# The fields of Passage in native/compiler/machine_code.h, which are 8 bytes each.
PASSAGE = ("cells", "systems", "strides", "tiles", "rare", "until_poll", "poll", "call")

# LLVM's time is quadratic in the length of a basic block, and it reorders a long one for the worse.
_BLOCK_LENGTH = 48
_LONGEST_WITHOUT_POLLS = 1_000_000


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
        self._residues = [text.literal(0)] * vectors
        self._may_be_rare = False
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
                self._loop(part)
            elif isinstance(part, Call):
                function, self._may_be_rare = self._text.value("load ptr, ptr %at_call"), True
                self._text.lines.append(
                    f"call void {function}(ptr %passage, i64 {part.step}, i64 {self._memory.turn})"
                )
            else:
                self.leave_if_rare()

    def leave_if_rare(self) -> None:
        text = self._text
        if not self._may_be_rare:
            return
        rare = text.value("load i64, ptr %at_rare")
        for index, residue in enumerate(self._residues):
            bits = self._lane_bits(text.value(f"fcmp uno {text.floats} {residue}, {residue}"))
            rare = text.value(f"or i64 {rare}, {text.value(f'shl i64 {bits}, {index * text.lanes}')}")
        text.lines.append(f"store i64 {rare}, ptr %at_rare")
        self._leave_if(text.value(f"icmp ne i64 {rare}, 0"))
        self._may_be_rare = False

    def _leave_if(self, condition: str) -> None:
        label = self._text.new_label("stay")
        self._text.branch(f"br i1 {condition}, label %leave, label %{label}", label)

    def _lane_bits(self, mask: str) -> str:
        text = self._text
        return text.value(
            f"zext i{text.lanes} {text.value(f'bitcast {text.masks} {mask} to i{text.lanes}')} to i64"
        )

    def _stretch(self, stretch: Stretch) -> None:
        text, memory = self._text, self._memory
        memory.start_stretch(stretch)
        for count, x in enumerate(stretch.statements, 1):
            for index, vector in enumerate(self._vectors):
                if isinstance(x, Store):
                    memory.store(vector.value(x.value), x.place, index)
                elif isinstance(x, Check):
                    self._residues[index], self._may_be_rare = (
                        vector.checked(self._residues[index], x.value),
                        True,
                    )
                elif x.operation == "load":
                    vector.values[x] = memory.load(x.detail, index)
                else:
                    vector.compute(x)
            if memory.turn == "0":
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
        text, name = self._text, self._text.new_label("loop")
        carries = [(vector, carry) for vector in self._vectors for carry in loop.carries]
        checks = any(
            isinstance(x, Check) for part in walk(loop.body) for x in getattr(part, "statements", ())
        )
        firsts = [vector.value(carry.first) for vector, carry in carries] + self._residues * checks
        phis = [f"%{name}_{index}" for index in range(len(firsts))]
        for (vector, carry), phi in zip(carries, phis, strict=False):
            vector.values[carry.value] = phi
        self._residues = phis[len(carries) :] or self._residues
        before, outer, turn = text.block, self._memory.turn, f"%{name}_turn"
        text.branch(f"br label %{name}", name)
        head = len(text.lines)
        text.lines.append("")  # The phis go here, once their following values are known.

        self._memory.turn = turn
        self.parts(loop.body)
        self._memory.turn = outer
        if cost([loop]) > _LONGEST_WITHOUT_POLLS:
            self._poll(1 + cost(loop.body))
        followings = [vector.value(carry.following) for vector, carry in carries] + self._residues * checks
        following = text.value(f"add i64 {turn}, 1")
        again = text.value(f"icmp ult i64 {following}, {loop.turns}")
        if loop.proceed:
            lanes = "0"
            for vector in self._vectors:
                lanes = text.value(f"or i64 {lanes}, {self._lane_bits(vector.mask(loop.proceed))}")
            again = text.value(f"and i1 {again}, {text.value(f'icmp ne i64 {lanes}, 0')}")
        text.lines[head] = "\n".join(
            f"{phi} = phi {'i64' if phi == turn else text.floats} [{a}, %{before}], [{b}, %{text.block}]"
            for phi, a, b in zip([turn, *phis], ["0", *firsts], [following, *followings], strict=True)
        )
        text.branch(f"br i1 {again}, label %{name}, label %{name}_end", f"{name}_end")

    def _poll(self, cycles: int) -> None:
        """Let a long loop notice Ctrl-C."""
        text, label = self._text, self._text.new_label("poll")
        left = text.value(f"sub i64 {text.value('load i64, ptr %at_until_poll')}, {min(cycles, 2**40)}")
        text.lines.append(f"store i64 {left}, ptr %at_until_poll")
        is_due, rarely = text.value(f"icmp slt i64 {left}, 0"), '!prof !{!"branch_weights", i32 1, i32 10000}'
        text.branch(f"br i1 {is_due}, label %{label}, label %{label}_end, {rarely}", label)
        stop = text.value(f"call zeroext i1 {text.value('load ptr, ptr %at_poll')}(ptr %passage)")
        text.branch(f"br i1 {stop}, label %leave, label %{label}_end", f"{label}_end")
