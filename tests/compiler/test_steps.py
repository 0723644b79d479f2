"""Bound steps, and that running allocates nothing."""

import gc
import pickle
import tracemalloc

import numpy as np
import pytest

import tenure as tn
from tests.compiler.filters import assert_matches, inputs, kalman, reference


@pytest.mark.parametrize("n", [8, 40])
def test_calls_with_out_allocate_nothing_after_the_first(n):
    given = inputs((500,), n=n)
    out = kalman(*given)
    kalman(*given, out=out)
    before = tn.device("cpu").stats()
    tracemalloc.start()
    for _ in range(5):
        kalman(*given, out=out)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert tn.device("cpu").stats() == before
    assert peak < 2000  # Python's own tuples. The smallest array here has 16,000 bytes.


def test_a_bound_step_never_calls_malloc(counting_malloc):
    script = """
        from tests.compiler.filters import inputs, kalman

        tn.set_num_threads(2)
        for batch, wrap in (((), np.asarray), ((2000,), np.asarray), ((2000,), tn.asarray)):
            given = [wrap(a) for a in inputs(batch)]
            print(calls_during(kalman.bind(*given, out=tuple(given[:2]), info=np.zeros(batch, "i4"))))
    """
    assert counting_malloc(script) == ["0", "0", "0"]


def test_a_step_reads_what_its_arrays_hold_now():
    given = inputs((5,))
    step = kalman.bind(*given, out=(given[0], given[1]))
    for _ in range(3):
        given[2] += 1
        expected = reference(*given)
        assert_matches(step(), expected)


def test_a_step_without_out_gives_new_results():
    x = np.ones(2)
    step = tn.compile("(n)")(lambda x: x + 1).bind(x)
    first = step()
    x += 1
    assert (first.tolist(), step().tolist()) == ([2, 2], [3, 3])


def test_a_step_freezes_captured_values_and_calls_do_not():
    scale = np.ones(2)
    f = tn.compile("(n)")(lambda x: scale * x)
    step = f.bind(np.ones(2))
    scale[0] = 5
    assert (step().tolist(), f(np.ones(2)).tolist()) == ([1, 1], [5, 1])


def test_closing_an_owner_invalidates_its_steps():
    owner = tn.zeros((4, 3))
    step = tn.compile("(n)")(lambda x: x + 1).bind(owner[1:], out=owner[1:])
    assert step().tolist() == [[1] * 3] * 3
    owner.close()
    with pytest.raises(tn.FreedError):
        step()


@pytest.mark.parametrize("freed", ["base", "view"])
def test_freeing_a_buffer_invalidates_its_steps_for_good(freed):
    base = tn.Buffer(4, "float64")
    view = base.view(2, "float64").allocate()
    step = tn.compile("(n)")(lambda x: x + 1).bind(np.ones(2), out=view)
    assert step().numpy().tolist() == [2, 2]
    if freed == "base":
        base.deallocate()
        view.allocate()
    else:
        view.deallocate()
    with pytest.raises(tn.FreedError):
        step()


def test_a_step_says_why_it_cannot_be_pickled():
    with pytest.raises(tn.InputError, match="bind it again"):
        pickle.dumps(kalman.bind(*inputs(())))


def test_scratch_is_returned_with_its_function():
    gc.collect()
    before = tn.device("cpu").stats().in_use
    f = tn.compile("(n,n)")(lambda a: a @ a @ a)
    f(np.ones((9, 9)))
    assert tn.device("cpu").stats().in_use > before
    del f
    gc.collect()
    assert tn.device("cpu").stats().in_use == before


def test_a_function_of_linalg_can_be_compiled_and_bound():
    a, b = np.stack([2 * np.eye(2), np.zeros((2, 2))]), np.ones((2, 2))
    info = np.zeros(2, np.int32)
    tn.compile("(n,n),(n)")(tn.linalg.solve).bind(a, b, out=b, info=info)()
    assert (b[0].tolist(), info.tolist()) == ([0.5, 0.5], [0, 1])
