"""Machine code is made once, and no state of the cache can make a call go wrong."""

import numpy as np
import pytest

import tenure as tn
from tenure import cpu
from tenure.compiler.host import generated

pytest.importorskip("llvmlite")

X = np.arange(10.0).reshape(5, 2)


def run_afresh():
    """As a new process would, with nothing but the disk to go by."""
    generated._LOADED.clear()
    np.testing.assert_array_equal(tn.compile("(n)", engine="generated")(lambda x: x * x + 3)(X), X * X + 3)


def test_a_changed_captured_number_compiles_nothing(compilations):
    gain, F = 0.3, np.array([[1, 0.1], [0, 1]])

    def advance(x):
        return gain * (F @ x) + 2.5 * x - x / (gain + 3)

    f = tn.compile("(n)", engine="generated")(advance)
    for gain in (0.3, 0.7, 2.5, -1e6, 0.1):
        F[0, 1] = gain / 3
        np.testing.assert_allclose(f(X), [advance(x) for x in X], rtol=1e-14)
    assert len(compilations) == 1


def test_a_captured_zero_or_one_is_not_built_in_for_good(compilations):
    F = np.zeros((2, 2))
    f = tn.compile("(n)", engine="generated")(lambda x: F @ x)
    for number in (0, 1, -1, 2, np.inf, np.nan, 0):
        F[0, 1] = number
        np.testing.assert_array_equal(f(X), X @ F.T)
    assert len(compilations) == 4


def test_batch_sizes_share_code_and_instruction_sets_do_not(compilations, monkeypatch):
    for isa in cpu.SUPPORTED_ISAS:
        monkeypatch.setattr(cpu, "ISA", isa)
        f = tn.compile("(n)", engine="generated")(lambda x: x + 2)
        for batch in ((), (1,), (7,), (1000,), (3, 5)):
            assert (f(np.ones((*batch, 3))) == 3).all()
    assert len(compilations) == len(cpu.SUPPORTED_ISAS)


DAMAGE = {
    "empty": lambda contents: b"",
    "cut short": lambda contents: contents[:-40],
    "one bit": lambda contents: contents[:99] + bytes([contents[99] ^ 1]) + contents[100:],
    "zeros": lambda contents: bytes(len(contents)),
}


@pytest.mark.parametrize("name", DAMAGE)
def test_a_damaged_entry_is_compiled_again_and_mended(compilations, tmp_path, name):
    run_afresh()
    (entry,) = (tmp_path / "cpu").iterdir()
    entry.write_bytes(DAMAGE[name](entry.read_bytes()))
    run_afresh()
    run_afresh()
    assert len(compilations) == 2


def test_the_entry_of_another_function_is_never_run(compilations, tmp_path):
    run_afresh()
    (entry,) = (tmp_path / "cpu").iterdir()
    tn.compile("(n)", engine="generated")(lambda x: x - 3)(X)
    (other,) = set((tmp_path / "cpu").iterdir()) - {entry}
    other.replace(entry)
    run_afresh()
    assert len(compilations) == 3


@pytest.mark.parametrize("obstacle", ["a file for the folder", "a folder for the entry"])
def test_a_cache_that_cannot_be_written_costs_only_time(compilations, tmp_path, obstacle):
    run_afresh()
    (entry,) = (tmp_path / "cpu").iterdir()
    entry.unlink()
    if obstacle == "a folder for the entry":
        entry.mkdir()
    else:
        entry.parent.rmdir()
        entry.parent.touch()
    run_afresh()
    run_afresh()
    assert len(compilations) == 3


def test_llvm_loads_on_first_need_and_not_for_cached_code(python, tmp_path):
    script = """
        import sys, numpy as np, tenure as tn
        f = tn.compile("(n,n),(n)")(lambda a, x: tn.scan(lambda c, _: (a @ c + x, c), x, length=3)[1].sum())
        print("llvmlite" in sys.modules, f(np.eye(2), np.ones((9, 2)))[8], "llvmlite" in sys.modules)
        print(f.explain(np.eye(2), np.ones((9, 2))).engine)
    """
    for seed, loads in (("1", "True"), ("2", "False")):
        printed = python(script, TENURE_CACHE_DIR=str(tmp_path), PYTHONHASHSEED=seed)
        assert printed.split() == ["False", "12.0", loads, "generated"]
