"""A script whose first call pauses in chosen functions of Tenure, while another thread forks.

Each child makes the same call. The script prints whether it forked, and the pauses whose children failed.
Usage: python forking.py ENGINE locks|all
"""

import functools
import os
import pickle
import signal
import sys
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np

import tenure as tn

ENGINE, PAUSES = sys.argv[1:]
forker, seen, children, failed = ThreadPoolExecutor(1), set(), {}, []


@tn.compile("(2)", engine=ENGINE)
def f(x):
    while x[0] < 3:
        assert x[1] < 9
        x = x + 1
    return np.linalg.solve(np.eye(2) * x[0], x)


def works():
    return np.allclose(f(np.ones(2)), 1) and bool(pickle.dumps(f))


def fork():
    if (child := os.fork()) == 0:
        status = 1
        try:
            signal.alarm(30)  # A deadlock must end the test.
            os.environ["TENURE_CACHE_DIR"] += f"/{os.getpid()}"  # Each process generates its own code.
            status = not works()
        finally:
            os._exit(status)
    return child


def reap():
    for place in [place for place, child in children.items() if child.done()]:
        if os.waitpid(children.pop(place).result(), 0)[1]:
            failed.append(place)


def is_chosen(frame):
    # Python holds a lock while a module's body runs, and before 3.12 while a cached property does.
    locked = frame.f_code.co_name == "<module>" or frame.f_back.f_globals is vars(functools)
    return frame.f_globals.get("__name__", "").startswith("tenure.") and (locked or PAUSES == "all")


def pause(frame, event, _):
    if event != "call" or frame.f_code in seen or not is_chosen(frame):
        return
    reap()
    if not children and not failed:
        seen.add(frame.f_code)
        children[f"{frame.f_globals['__name__']}.{frame.f_code.co_qualname}"] = forker.submit(fork)
        wait(children.values(), 0.2)  # A fork that takes longer is waiting for a lock of this thread.
        reap()


sys.setprofile(pause)
assert works()
sys.setprofile(None)
forker.shutdown()
reap()
print(bool(seen), failed)
