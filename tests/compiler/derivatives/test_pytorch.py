"""Compiled functions within PyTorch's autograd."""

import gc
import weakref

import numpy as np
import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck
from torch.testing import assert_close

import tenure as tn
from tenure.compiler.calling import autograd
from tests.compiler.derivatives.differences import normal


def tensors(*shapes):
    return [torch.tensor(array, requires_grad=True) for array in normal(*shapes)]


@tn.compile("(n,n),(n),()", engine="interpreted")
def solved(a, b, shift, *, power=1):
    x = np.linalg.solve(a @ a.T + np.eye(len(b)), np.sin(b + shift))
    return x**power, x @ b


@pytest.mark.parametrize(
    "batches", [((), (), ()), ((3,), (3,), (3,)), ((), (3,), ()), ((2, 1), (3,), (1,))], ids=str
)
def test_first_and_second_derivatives_with_shared_inputs(batches):
    inputs = tensors(*(batch + core for batch, core in zip(batches, ((2, 2), (2,), ()), strict=True)))
    assert gradcheck(solved, inputs)
    assert gradgradcheck(solved, inputs, fast_mode=True)


def test_beside_arrays_numbers_and_keywords():
    (a,), (b,) = normal((2, 2)), tensors((3, 2))
    assert gradcheck(lambda b: solved(a, shift=0.5, b=b, power=2), [b])


def test_through_a_long_scan_as_pytorch_finds_it():
    @tn.compile("(t),()")
    def smooth(xs, gain):
        return tn.scan(lambda c, x: (np.tanh(gain * c + x),) * 2, 0.0, xs)[1]

    xs, gain = tensors((3, 53), ())
    states = [torch.zeros(3)]
    for x in xs.T:
        states.append(torch.tanh(gain * states[-1] + x))
    losses = (smooth(xs, gain) ** 3).sum(), (torch.stack(states[1:]) ** 3).sum()
    assert_close(*(torch.autograd.grad(loss, (xs, gain)) for loss in losses))


def test_results_keep_their_nesting_and_types():
    function = tn.compile("(n),(n)")(lambda x, mask: {"kept": np.where(mask, x * x, 0), "signs": (x > 0,)})
    x = torch.tensor([-1.0, 2.0], requires_grad=True)
    found = function(x, torch.tensor([True, False]))
    assert found["signs"][0].tolist() == [False, True] and not found["signs"][0].requires_grad
    found["kept"].sum().backward()
    assert_close(x.grad, torch.tensor([-2.0, 0.0]))


def test_a_result_that_the_loss_does_not_use_costs_no_nan():
    a = torch.eye(3, dtype=torch.float64, requires_grad=True)
    tn.linalg.eigh(a).eigenvalues.sum().backward()
    assert_close(a.grad, a.detach())


@pytest.mark.parametrize("name", ["solve", "least_squares", "matmul", "cholesky_solve"])
def test_linear_algebra(name):
    assert gradcheck(getattr(tn.linalg, name), tensors((2, 3, 3), 3), fast_mode=True)


def test_the_gradient_is_that_of_the_call_as_it_ran():
    gain, offset = np.array([2.0]), np.array([1.0])
    function = tn.compile("(1),(1)")(lambda x, offset: gain * offset * x)
    (x,) = tensors(1)
    y = function(x, offset)
    gain[0], offset[0] = 5, 7
    y.backward()
    assert x.grad.item() == 2


def test_a_failed_system_spoils_only_a_loss_that_uses_it():
    root = tn.compile("(n,n),()")(lambda a, scale: np.linalg.cholesky(scale * a)[0, 0])
    a, scale = torch.tensor([[[4.0]], [[-1.0]]]), torch.ones((), requires_grad=True)
    with pytest.raises(tn.LinAlgError):
        root(a, scale)
    info = torch.zeros(2, dtype=torch.int32)
    roots = root(a, scale, info=info)
    assert torch.autograd.grad(roots[info == 0].sum(), scale, retain_graph=True)[0] == 1
    assert torch.autograd.grad(roots.sum(), scale)[0].isnan()


def test_the_gradient_of_a_large_shared_input_is_summed_in_parts(monkeypatch):
    inputs = tensors((2, 2), (5, 2, 2), (1, 2))
    whole = torch.autograd.grad(solved(*inputs)[1].sum(), inputs)
    monkeypatch.setattr(autograd, "_MOST_ELEMENTS", 30)
    assert_close(torch.autograd.grad(solved(*inputs)[1].sum(), inputs), whole)


def test_an_empty_batch():
    a, b = tensors((2, 2), (0, 2))
    solved(a, b, 0.0)[0].sum().backward()
    assert b.grad.shape == (0, 2) and not a.grad.any()


def test_other_calls_return_arrays_and_out_is_refused():
    a, b = tensors((2, 2), 2)
    assert type(solved(a.detach(), b.detach(), 0.0)[0]) is np.ndarray
    with torch.no_grad():
        assert not solved(a, b, 0.0)[0].requires_grad
    with pytest.raises(tn.InputError, match="no gradient can pass through out="):
        solved(a, b, 0.0, out=(np.empty(2), np.empty(())))


def test_nothing_outlives_the_function():
    function, (x,) = tn.compile("()", engine="interpreted")(lambda x: x * x), tensors(2)
    loss = function(x)
    graph = weakref.ref(loss.grad_fn.call.trace.graph)
    loss.sum().backward()
    del function, loss
    gc.collect()
    assert graph() is None


def test_pytorch_is_not_imported_for_the_user(python):
    code = "import sys, tenure as tn; tn.grad(lambda x: x * x)(1.0); print('torch' in sys.modules)"
    assert python(code) == "False"
