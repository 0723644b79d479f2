"""The values that a loop takes from turn to turn: its carries in each vector, and the residues."""

from tenure.compiler.host.llvm.instructions import Instructions
from tenure.compiler.host.llvm.lanes import Lanes
from tenure.compiler.host.llvm.text import Text
from tenure.compiler.scalar.graph import Call, Check, Loop, Stretch, walk


class LoopState:
    """The phis are named after the loop's label, `name`. `before` is the block of the first values."""

    def __init__(self, vectors: list[Instructions], lanes: Lanes, loop: Loop) -> None:
        self._lanes, self.before = lanes, ""
        self._carries = [(vector, carry) for vector in vectors for carry in loop.carries]
        parts = list(walk(loop.body))
        statements = (x for part in parts if isinstance(part, Stretch) for x in part.statements)
        self.has_checks = any(isinstance(x, Check) for x in statements)
        lanes.has_checks |= self.has_checks
        lanes.has_calls |= any(isinstance(part, Call) for part in parts)
        for vector, carry in self._carries:
            vector.values[carry.value] = vector.value(carry.first)
        self._firsts = [vector.values[carry.value] for vector, carry in self._carries] + self._residues()

    def open(self, text: Text, name: str) -> int:
        """Start the loop's first block. Returns the line for its phis, whose following values are to come."""
        self.before = text.block
        text.branch(f"br label %{name}", name)
        text.lines.append("")
        self.become_phis(name)
        return len(text.lines) - 1

    def become_phis(self, name: str) -> None:
        phis = [f"%{name}_{index}" for index in range(len(self._firsts))]
        for (vector, carry), phi in zip(self._carries, phis, strict=False):
            vector.values[carry.value] = phi
        self._lanes.residues = phis[len(self._carries) :] or self._lanes.residues

    def phis(self, text: Text, name: str, next_turn: str | None) -> str:
        """They join the first values with those that the current block ends with."""
        followings = [vector.value(carry.following) for vector, carry in self._carries] + self._residues()
        pairs = enumerate(zip(self._firsts, followings, strict=True))
        entries = [(f"{index} = phi {text.floats}", a, b) for index, (a, b) in pairs]
        entries += [("turn = phi i64", "0", next_turn)] if next_turn else []
        return "\n".join(
            f"%{name}_{phi} [{a}, %{self.before}], [{b}, %{text.block}]" for phi, a, b in entries
        )

    def _residues(self) -> list[str]:
        return self._lanes.residues * self.has_checks
