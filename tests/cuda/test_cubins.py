import os
import random
from pathlib import Path

import pytest

from tenure.compiler.caches import disk
from tenure.cuda import cubins, nvrtc

pytest.importorskip("cuda.bindings")


@pytest.fixture
def compiled(monkeypatch, tmp_path):
    """The sources that have reached the compiler, which is replaced by one that costs nothing."""
    sources = []

    def compile(source, target):
        sources.append(source)
        return nvrtc.Compilation(f"{target}:{source}".encode(), "")

    monkeypatch.setattr(nvrtc, "compile", compile)
    monkeypatch.setenv("TENURE_CACHE_DIR", str(tmp_path))
    yield sources
    cubins._toolchain.cache_clear()


def test_a_second_process_does_not_compile(python, tmp_path):
    script = """
        from tenure.cuda import cubins, nvrtc
        {}
        print(cubins.cubin('extern "C" __global__ void nothing() {{}}', "sm_90").hex())
    """
    first = python(script.format(""), TENURE_CACHE_DIR=str(tmp_path))
    assert first.startswith(b"\x7fELF".hex())
    assert python(script.format("del nvrtc.compile"), TENURE_CACHE_DIR=str(tmp_path)) == first


def test_the_key_has_all_that_decides_the_cubin(compiled, monkeypatch):
    for source, target in [("a", "sm_80"), ("b", "sm_80"), ("a", "sm_90")] * 2:
        assert cubins.cubin(source, target) == f"{target}:{source}".encode()
    assert len(compiled) == 3
    changes = {"OPTIONS": ("--fmad=false",), "version": lambda: (13, 99), "headers": lambda: {"a.h": b""}}
    for count, (name, value) in enumerate(changes.items(), 4):
        monkeypatch.setattr(nvrtc, name, value)
        cubins._toolchain.cache_clear()
        cubins.cubin("a", "sm_80")
        assert len(compiled) == count


def test_a_damaged_entry_is_compiled_again(compiled):
    cubins.cubin("other", "sm_80")
    (other,) = disk.folder("cuda").glob("*.cubin")
    image = cubins.cubin("source", "sm_80")
    (path,) = set(disk.folder("cuda").glob("*.cubin")) - {other}
    whole, rng = path.read_bytes(), random.Random(0)
    damaged = [b"", whole + b"\0", other.read_bytes(), rng.randbytes(len(whole))]
    for at in rng.sample(range(len(whole)), 8):
        damaged += [whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]]
    for contents in damaged:
        path.write_bytes(contents)
        assert (cubins.cubin("source", "sm_80"), path.read_bytes()) == (image, whole)
    assert len(compiled) == 2 + len(damaged)


def test_a_full_disk_leaves_no_entry(compiled, monkeypatch):
    def fsync(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", fsync)
    assert cubins.cubin("a", "sm_80") == b"sm_80:a"
    assert not list(disk.folder("cuda").iterdir())


def test_no_cache_is_no_error(compiled, monkeypatch, tmp_path):
    def home():
        raise RuntimeError("Could not determine home directory.")

    (tmp_path / "cuda").touch()
    assert cubins.cubin("a", "sm_80") == b"sm_80:a"
    monkeypatch.delenv("TENURE_CACHE_DIR")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setattr(Path, "home", home)
    assert cubins.cubin("a", "sm_80") == b"sm_80:a"


def test_the_least_recently_used_go_first(compiled, monkeypatch):
    monkeypatch.setattr(disk, "CACHE_BYTES", 2 * (1 + 7 + 32))
    cubins.cubin("a", "sm_80")
    cubins.cubin("b", "sm_80")
    stranger = disk.folder("cuda") / "mine.cubin"
    stranger.touch()
    for path in disk.folder("cuda").iterdir():
        os.utime(path, (0, 0))
    for source in "aca":
        cubins.cubin(source, "sm_80")
    assert compiled == ["a", "b", "c"]
    assert sorted(path.read_text() for path in disk.folder("cuda").glob("*.cu")) == ["a", "c"]
    assert stranger.exists()


def test_where_the_cache_lies(monkeypatch, tmp_path):
    monkeypatch.delenv("TENURE_CACHE_DIR", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", "")
    assert disk.folder("cuda") == tmp_path / ".cache" / "tenure" / "cuda"
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert disk.folder("cuda") == tmp_path / "tenure" / "cuda"
