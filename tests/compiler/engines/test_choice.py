"""Which engine runs a function, and what is said when generated code cannot be had."""

import sys
from importlib.util import find_spec

import numpy as np
import pytest

import tenure as tn
from tenure.compiler.host import generated

needs_llvmlite = pytest.mark.skipif(not find_spec("llvmlite"), reason="needs llvmlite")


@pytest.mark.parametrize("name", ["llvm", "Generated", "", None, 1, ["auto"], np.array(["auto", "auto"])])
def test_an_unknown_engine_is_refused(name):
    with pytest.raises(tn.InputError, match='engine must be "auto", "generated" or "interpreted", not'):
        tn.compile("()", engine=name)


@needs_llvmlite
@pytest.mark.parametrize(
    ("function", "n", "said"),
    [
        (lambda a: np.linalg.inv(a) + 1, 3, "generated, because the function is small"),
        (lambda a: np.linalg.svdvals(a), 8, "interpreted, because the function's time goes to precompiled"),
        (lambda a: np.exp(np.sin(a)), 30, "interpreted, because the function has about 45,000 scalar"),
        (lambda a: np.linalg.inv(a), 40, "interpreted, because the function is past the crossover"),
    ],
)
def test_explain_gives_the_reason_for_the_choice(function, n, said):
    explanation = tn.compile("(n,n)")(function).explain(np.ones((2, n, n)))
    assert said in str(explanation) and said.startswith(explanation.engine)


@pytest.mark.parametrize(
    ("function", "n", "cause"),
    [(np.linalg.inv, 40, "past the crossover"), (lambda a: np.exp(np.sin(a)), 60, "the limit is 100,000")],
)
def test_a_large_function_cannot_be_generated(function, n, cause):
    out = np.zeros((2, n, n))
    with pytest.raises(tn.DeviceError, match=f'{cause}.*Pass engine="auto"'):
        tn.compile("(n,n)", engine="generated")(function)(np.eye(n) + out, out=out)
    assert not out.any()


ASKS_FOR_BOTH = """
    f, x = (lambda x: x * x + 1), np.ones((9, 2))
    auto = tn.compile("(n)")(f)
    print(auto(x).sum(), tn.linalg.inv(np.eye(2) / 2).sum(), str(auto.explain(x)).splitlines()[1])
    try:
        tn.compile("(n)", engine="generated")(f)(x)
    except tn.DeviceError as error:
        print(error)
"""


def assert_falls_back(printed, cause):
    fallback, refusal = printed.splitlines()
    assert fallback.startswith(f"36.0 4.0 interpreted, because {cause}")
    assert refusal.startswith(f'engine="generated" cannot be had: {cause}')


def test_a_host_without_llvmlite(python):
    start = "\n    import sys; sys.modules['llvmlite'] = None; import numpy as np, tenure as tn"
    assert_falls_back(python(start + ASKS_FOR_BOTH), "llvmlite is not installed")


@pytest.mark.parametrize(
    ("binding", "cause"),
    [
        ("raise OSError('no library')", "llvmlite cannot be loaded (no library)"),
        ("llvm_version_info = (15, 0, 7)", "this llvmlite is too old"),
    ],
)
def test_a_host_whose_llvmlite_is_of_no_use(python, tmp_path, binding, cause):
    (tmp_path / "llvmlite").mkdir()
    (tmp_path / "llvmlite" / "__init__.py").touch()
    (tmp_path / "llvmlite" / "binding.py").write_text(binding)
    start = f"\n    import sys; sys.path.insert(0, {str(tmp_path)!r}); import numpy as np, tenure as tn"
    assert_falls_back(python(start + ASKS_FOR_BOTH, TENURE_CACHE_DIR=str(tmp_path)), cause)


@needs_llvmlite
@pytest.mark.skipif(sys.platform != "linux", reason="needs prctl")
def test_a_process_that_may_not_make_memory_executable(python):
    start = """
    import ctypes, sys, numpy as np, tenure as tn
    if ctypes.CDLL(None).prctl(65, *map(ctypes.c_ulong, (1, 0, 0, 0))):  # PR_SET_MDWE, as systemd sets it.
        sys.exit()"""
    if not (printed := python(start + ASKS_FOR_BOTH)):
        pytest.skip("needs Linux 6.3")
    assert_falls_back(printed, "the system refuses executable memory")


@needs_llvmlite
def test_another_processor_uses_the_interpreter(monkeypatch):
    monkeypatch.setattr(generated.platform, "machine", lambda: "riscv64")
    explanation = tn.compile("()")(lambda x: x + 1).explain(np.ones(3))
    assert "interpreted, because no code is generated for riscv64" in str(explanation)


@pytest.mark.skipif(not find_spec("numba"), reason="needs Numba")
@pytest.mark.parametrize("order", ["ours, theirs", "theirs, ours"])
def test_numba_shares_the_process(python, tmp_path, order):
    script = f"""
        import threading, numpy as np, tenure as tn
        def ours(n):
            return tn.compile("(n)", engine="generated")(lambda x: (x * x).sum())(np.ones((3, n)))[0] == n
        def theirs(n):
            import numba
            return numba.njit(lambda x: x[0] * n)(np.ones(2)) == n
        results = [run(2) for run in ({order})]
        thread = threading.Thread(target=lambda: results.extend(map(theirs, range(3, 7))))
        thread.start()
        results.extend(map(ours, range(3, 13)))
        thread.join()
        print(len(results), all(results))
    """
    assert python(script, TENURE_CACHE_DIR=str(tmp_path)) == "16 True"
