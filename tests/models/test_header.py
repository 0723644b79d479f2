"""The header is compiled and run, as C and as C++."""

import json
import shutil
import subprocess

import pytest

from tests.models.tflite_models import run
from tests.models.vision_models import Network, bottleneck

pytestmark = pytest.mark.xdist_group("shrink")

_DUMP = """
#include <stdint.h>
#include <stdio.h>
#include "HEADER"
#include "HEADER"
int main(void) {
  const char *names[PREFIX_OPERATOR_COUNT] = PREFIX_OPERATOR_NAMES;
  printf("%d %d", PREFIX_ARENA_SIZE, (int)((uintptr_t)prefix_model % 16));
  for (int i = 0; i < PREFIX_OPERATOR_COUNT; i++) printf("%c%s", 0, names[i]);
  fwrite(prefix_model, 1, sizeof prefix_model, stderr);
  return 0;
}
"""
# The methods have the names that they have in tflite::MicroMutableOpResolver.
_RESOLVE = """
#include <cstdio>
#include "model.h"
enum Status { kTfLiteOk };
#define METHOD(name) Status name() { std::puts(#name); return kTfLiteOk; }
struct Resolver {
  METHOD(AddAdd) METHOD(AddConcatenation) METHOD(AddConv2D) METHOD(AddDepthwiseConv2D) METHOD(AddMaxPool2D)
  METHOD(AddPad) METHOD(AddSlice)
};
int main() {
  Resolver resolver;
  return !MODEL_ADD_OPERATORS(resolver);
}
"""


@pytest.fixture
def built(tmp_path):
    def built(text, compiler, *flags):
        if not shutil.which(compiler):
            pytest.skip(f"there is no {compiler}")
        strict = ["-Wall", "-Wextra", "-Werror", "-pedantic"]
        command = [compiler, *flags, *strict, "-I", tmp_path, "-o", tmp_path / "program", "-"]
        subprocess.run(command, input=text.encode(), check=True)
        return subprocess.run([tmp_path / "program"], capture_output=True, check=True)

    return built


def dump(header, prefix):
    return _DUMP.replace("HEADER", header).replace("PREFIX", prefix.upper()).replace("prefix", prefix)


@pytest.mark.parametrize(
    "language", [("cc", "-xc", "-std=c11"), ("c++", "-xc++", "-std=c++11")], ids=["C", "C++"]
)
@pytest.mark.parametrize("command", ["plan", "shrink"])
def test_it_holds_the_aligned_model_and_an_arena_that_runs_it(command, language, saved, target, cli, built):
    source, header = saved(bottleneck()), target.with_name("model.h")
    figures = json.loads(
        cli(command, source, "-o", target, "--header", header, "--effort", 0.1, "--json").stdout
    )
    done = built(dump("model.h", "model"), *language)
    numbers, *names = done.stdout.decode().split("\0")
    arena, misalignment = map(int, numbers.split())
    assert (done.stderr, misalignment) == (target.read_bytes(), 0)
    assert 0 <= arena - figures["arena"] < 16
    assert run(done.stderr, arena=arena) == run(source.read_bytes())
    assert {"ADD", "CONV_2D", *figures["added_operators"]} <= set(names)
    added = built(_RESOLVE, "c++", "-xc++").stdout.decode().split()
    assert [method[3:].upper() for method in added] == [name.replace("_", "") for name in names]


def test_names_stay_text(saved, tmp_path, cli, built):
    name = '*/ "\\\n#error ??/ é\x017'
    net = Network((4, 4, 1))
    y = net.graph.apply("CUSTOM", [net.input], [net.graph.tensor(4, name=name)])
    net.model.proto.operatorCodes[-1].customCode = net.model.proto.description = name
    assert cli("shrink", saved(net.bytes(y)), "--header", tmp_path / "3 small-things.h").returncode == 0
    done = built(dump("3 small-things.h", "tflite_3_small_things"), "cc", "-xc", "-std=c11")
    assert done.stdout.decode().split("\0")[1:] == [name]
    assert "must add with AddCustom" in (tmp_path / "3 small-things.h").read_text()
