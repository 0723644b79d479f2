"""An input of an array subclass is refused by name where its meaning would be lost."""

import numpy as np
import pytest

import tenure as tn

pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")


class Labelled(np.ndarray):
    label = "a"


class Decibels(np.ndarray):
    def __add__(self, other):
        return 10 * np.log10(np.add(10 ** (self / 10), 10 ** (other / 10)))


@pytest.mark.parametrize(
    "function", [lambda a: a * a, lambda a: a**2, lambda a: a - a.mean(1), lambda a: a[0][1]]
)
def test_a_matrix_is_refused_where_it_computes_otherwise(function):
    fast = tn.compile("(2,2)")(function)
    fast(np.eye(2))
    for _ in range(2):
        with pytest.raises(tn.InputError, match="argument 'a' is a matrix"):
            fast(np.matrix(np.eye(2)))


@pytest.mark.parametrize("function", [lambda a: a @ a.T + 2 * a, lambda a: np.linalg.inv(a)[0, 1]])
def test_a_matrix_works_elsewhere(function):
    a = np.matrix([[1.0, 2], [3, 4]])
    np.testing.assert_allclose(tn.compile("(2,2)")(function)(a), function(a))
    np.testing.assert_allclose(tn.linalg.inv(a), a.I)
    assert tn.compile("(2)")(lambda row: row * row)(a).tolist() == [[1, 4], [9, 16]]


def test_any_class_with_operators_of_its_own_is_tried():
    level = np.ones((3, 2)).view(Decibels)
    assert (tn.compile("(n)")(lambda a: a - 1)(level) == 0).all()
    with pytest.raises(tn.InputError, match="Decibels"):
        tn.compile("(n)")(lambda a: a + a)(level)


def test_classes_that_only_hold_numbers_work(tmp_path):
    mapped = np.memmap(tmp_path / "numbers", float, "w+", shape=2)
    mapped[:] = 3
    for array in (mapped, np.full(2, 3.0).view(Labelled)):
        assert tn.compile("(n)")(lambda a: a * a)(array).tolist() == [9, 9]


def test_units_are_refused():
    units = pytest.importorskip("astropy.units")
    add, length = tn.compile("(n),(n)")(lambda a, b: a + b), np.ones(2) * units.km
    for given in (length, [length, length]):
        with pytest.raises(tn.InputError, match="argument 'b' is a Quantity"):
            add(np.ones(2), given)
    with pytest.raises(tn.TraceError, match="Quantity"):
        tn.compile("(n)")(lambda a: a + length)(np.ones(2))
    assert add(length / length, length.value).tolist() == [2, 2]
    assert tn.compile("()")(lambda a: a * length.si.value)(1.0).tolist() == [1000, 1000]
