import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

from tenure.compiler.ir.layout import Layout, coalesce, matrices, relocate


def positions(layout):
    steps = np.indices(layout.shape, sparse=True)
    moves = (index * stride for index, stride in zip(steps, layout.strides, strict=True))
    return sum(moves, np.full(layout.shape, layout.offset))


def layout_of(view, base):
    offset = (view.ctypes.data - base.ctypes.data) // base.itemsize
    return Layout(view.shape, tuple(stride // base.itemsize for stride in view.strides), offset)


shapes = npst.array_shapes(min_dims=1, max_dims=4, max_side=4)


def draw_view(data, array):
    if data.draw(st.booleans()):
        array = array.reshape(-1)
    view = array[data.draw(npst.basic_indices(array.shape))]
    return view.transpose(data.draw(st.permutations(range(view.ndim)))) if view.ndim else array


def draw_layout(data, shape):
    return Layout(shape, tuple(data.draw(st.integers(-30, 30)) for _ in shape), data.draw(st.integers(0, 9)))


@given(shapes, st.data())
def test_a_relocated_view_finds_the_same_elements(shape, data):
    base = np.arange(np.prod(shape))
    view = draw_view(data, base.reshape(shape))
    old = np.flip(base.reshape(shape), data.draw(st.integers(0, len(shape) - 1))).T
    new = draw_layout(data, old.shape)
    where = np.empty_like(base)
    where[old] = positions(new)
    moved = relocate(layout_of(view, base), layout_of(old, base), new)
    if moved is not None:
        np.testing.assert_array_equal(positions(moved), where[view])


def test_relocation_fails_only_where_no_strides_would_do():
    matrix, corner = Layout.row_major((2, 3)), Layout((2, 3), (10, 1), 5)
    assert relocate(matrix.transposed(), matrix, corner) == Layout((3, 2), (1, 10), 5)
    assert relocate(Layout((2,), (4,)), matrix, corner) == Layout((2,), (11,), 5)
    assert relocate(Layout((6,), (1,)), matrix, corner) is None


@given(shapes, st.data())
def test_covers_agrees_with_counting(shape, data):
    base = np.arange(np.prod(shape))
    view = draw_view(data, base.reshape(shape))
    assert layout_of(view, base).covers(base.size) == (view.size == base.size)


@given(shapes, st.data())
def test_coalescing_and_cutting_keep_the_pairing_of_elements(shape, data):
    pair = [
        Layout.row_major(shape),
        data.draw(st.just(Layout.row_major(shape)) | st.just(draw_layout(data, shape))),
    ]

    def pairs(layouts):
        return list(zip(*(positions(layout).ravel().tolist() for layout in layouts), strict=True))

    assert pairs(coalesce(pair)) == pairs(pair)
    cut = list(matrices(pair, lead=1))
    assert {len(layout.shape) for layouts in cut for layout in layouts} == {2}
    assert sorted(p for layouts in cut for p in pairs(layouts)) == pairs(pair)
