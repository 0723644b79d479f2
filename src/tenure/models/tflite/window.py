"""The geometry of a convolution or a pool, with its padding spelt out."""

from typing import NamedTuple


class Slide(NamedTuple):
    """How a window moves along one axis.

    Output `i` reads `reach` inputs from `i * stride - before` on. So 3 taps at stride 2 over 6 inputs, with
    SAME padding, have `before` 0 and `after` 1, and read 0 to 2, 2 to 4 and 4 to 6, which is padding.
    """

    size: int
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0

    @property
    def reach(self) -> int:
        return (self.size - 1) * self.dilation + 1

    @property
    def is_padded(self) -> bool:
        return bool(self.before or self.after)

    def outputs(self, inputs: int) -> int:
        return (self.before + inputs + self.after - self.reach) // self.stride + 1

    def same(self, inputs: int) -> "Slide":
        """With the padding that SAME gives."""
        total = max((inputs - 1) // self.stride * self.stride + self.reach - inputs, 0)
        return self.padded(total // 2, total - total // 2)

    def padded(self, before: int, after: int) -> "Slide":
        return Slide(self.size, self.stride, self.dilation, before, after)

    def reads(self, first: int, last: int) -> tuple[int, int]:
        """The inputs that outputs `first` up to `last` need. Those outside the image are padding."""
        return first * self.stride - self.before, (last - 1) * self.stride - self.before + self.reach

    def trimmed(self, inputs: int) -> "Slide":
        """Without the padding at the end that no window reaches."""
        return self.padded(self.before, max(self.reads(0, self.outputs(inputs))[1] - inputs, 0))


class Window(NamedTuple):
    rows: Slide
    columns: Slide

    @property
    def is_padded(self) -> bool:
        return self.rows.is_padded or self.columns.is_padded

    def same(self, shape: tuple[int, ...]) -> "Window":
        """With the padding that SAME gives to an image of this shape."""
        return Window(self.rows.same(shape[1]), self.columns.same(shape[2]))

    def valid(self) -> "Window":
        return Window(self.rows.padded(0, 0), self.columns.padded(0, 0))

    def is_stock(self, shape: tuple[int, ...]) -> bool:
        """Whether a file can say so: both axes are VALID, or both are SAME."""
        return not self.is_padded or self == self.same(shape)
