"""Foreign code may crash, hang or print in its child process."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import tenure as tn
from tenure.models.isolation import ChildError, call_isolated


def child():
    return call_isolated(os.getpid, seconds=10)


def test_a_child_is_used_again_after_a_result_or_a_tenure_error():
    first = child()
    assert call_isolated(os.write, 1, b"noise", seconds=10) == 5
    with pytest.raises(tn.InputError, match="id must be a string"):
        call_isolated(tn.Block, 1, 0, 1, 1, seconds=10)
    assert child() == first != os.getpid()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ((os.abort,), r"crashed \(Abort"),
        ((os._exit, 3), "stopped with exit status 3"),
        ((sum, range(1 << 60)), "took too long"),
        ((int, "x"), r"failed \(ValueError"),
    ],
)
def test_a_child_that_fails_is_replaced(call, cause):
    first = child()
    with pytest.raises(ChildError, match=cause):
        call_isolated(*call, seconds=1)
    assert child() != first


def test_a_child_that_died_while_it_waited_is_replaced():
    first = child()
    os.kill(first, signal.SIGKILL)
    os.waitid(os.P_PID, first, os.WEXITED | os.WNOWAIT)
    assert child() != first


def test_threads_get_their_own_answers():
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(lambda n: call_isolated(abs, -n, seconds=10), range(6))) == list(range(6))


def test_ctrl_c_ends_the_call_and_the_child():
    first, started = child(), time.monotonic()
    script = (
        f"import os, time; time.sleep(0.1); os.kill({os.getpid()}, {signal.SIGINT.value}); time.sleep(60)"
    )
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            call_isolated(exec, script, seconds=10)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert time.monotonic() - started < 30
    with pytest.raises(ProcessLookupError):
        os.kill(first, 0)
