"""A compiled function shows its parameters to `help`, to `inspect` and to a type checker."""

import inspect
import pydoc
import subprocess
import sys

import pytest

import tenure as tn


class Filter:
    @tn.compile("(n), (n,3)")
    def step(self, x, P, *, rate=1, **options):
        """Advance by one step."""
        return x


def test_help_shows_the_core_signature_and_the_keywords():
    text = pydoc.plain(pydoc.render_doc(Filter().step))
    assert "step(x, P, *, rate=1, out=None, info=None, **options)" in text
    assert "Advance by one step." in text
    assert "(n),(n,3)" in text
    assert next(iter(inspect.signature(Filter.step).parameters)) == "self"


def test_a_type_checker_sees_the_names(tmp_path):
    pytest.importorskip("mypy")
    (tmp_path / "user.py").write_text("""import tenure as tn
@tn.compile("()")
def f(speed: float, *, steps: int = 1) -> float: return speed
class Model:
    @tn.compile("()")
    def g(self, speed: float) -> float: return speed
f(speed=1.0, steps=2), f([1.0, 2.0]), f(1.0, steps=2, out=None), f(1.0, info=None), Model().g(speed=1.0)
f(sped=1.0)
Model().g(sped=1.0)
""")
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", "user.py"]
    report = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert [line.split(":")[1] for line in report.splitlines() if ": error:" in line] == ["8", "9"], report
