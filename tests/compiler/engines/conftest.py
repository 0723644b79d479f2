import pytest

import tenure as tn
from tenure.compiler.caches.memory import Cache
from tenure.compiler.host import generated


@pytest.fixture(params=["generated", "interpreted"])
def engine(request):
    if request.param == "generated":
        pytest.importorskip("llvmlite")
    return request.param


@pytest.fixture(autouse=True)
def restore_threads():
    threads = tn.get_num_threads()
    yield
    tn.set_num_threads(threads)


@pytest.fixture
def compilations(monkeypatch, tmp_path):
    """Starts from empty caches, and lists the programs that machine code is then made for."""
    pytest.importorskip("llvmlite")
    programs, generate = [], generated._generate

    def counting(program, target):
        programs.append(program)
        return generate(program, target)

    monkeypatch.setenv("TENURE_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(generated, "_LOADED", Cache(64))
    monkeypatch.setattr(generated, "_generate", counting)
    return programs
