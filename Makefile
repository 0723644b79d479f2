# Every target sets up what it needs in .venv. A machine needs Python 3.11+ and a C++20 compiler.
PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/pip install --quiet --no-compile
EDITABLE := $(INSTALL) --no-build-isolation --config-settings build-dir=build/release --editable
NATIVE := CMakeLists.txt $(shell find native -type f)
export PATH := $(abspath $(BIN)):$(PATH)
# Packages are installed without bytecode, and the tests start many interpreters that should share it.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test fuzz sanitize test-arm test-clang test-install bench-setup lint format clean

demo: $(VENV)/tenure.stamp
	$(BIN)/python examples/demo.py

test: $(VENV)/tenure.stamp $(VENV)/test.stamp
	$(BIN)/pytest -n auto --maxprocesses 4

# The long forms of the fuzzers.
fuzz: $(VENV)/tenure.stamp $(VENV)/test.stamp
	TENURE_FUZZ=1 $(BIN)/pytest -n auto --maxprocesses 4 -m fuzz

lint: $(VENV)/tenure.stamp $(VENV)/test.stamp $(VENV)/lint.stamp
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy --strict
	$(BIN)/lint-imports --no-cache
	find native tests -name '*.h' -o -name '*.cpp' | xargs $(BIN)/clang-format --dry-run --Werror

# The native code's tests under ASan and UBSan, and its threaded parts under TSan. Linux and GCC.
sanitize: $(VENV)/tenure.stamp $(VENV)/test.stamp
	tests/sanitize.sh address
	tests/sanitize.sh thread

# The numerical tests for aarch64, under QEMU. The script names the Debian packages that it needs.
test-arm: $(VENV)/build.stamp
	tests/arm.sh

# The whole suite, on a build with Clang and libc++.
CLANG ?= clang++
test-clang: $(VENV)/tenure.stamp $(VENV)/test.stamp
	CXX=$(CLANG) CXXFLAGS=-stdlib=libc++ tests/rebuild.sh build/clang
	build/clang/venv/bin/python -m pytest -n auto --maxprocesses 4

# Installs from the sdist and from git into clean environments, and runs the demo in each.
test-install: $(VENV)/release.stamp
	tests/install.sh

# The GPU's targets have an environment of their own, with the peers' CUDA builds. For a machine without a
# network, run `make gpu-wheels` on a like one that has, and carry the checkout over with $(GPU_WHEELS).
GPU_WHEELS := wheelhouse/gpu
COMPUTE_SANITIZER ?= compute-sanitizer
ON_GPU := TENURE_TEST_DEVICES=cuda:0 JAX_PLATFORMS=cpu
.PHONY: gpu-wheels test-gpu bench-gpu run-test-gpu run-bench-gpu

gpu-wheels: | $(BIN)/pip
	$(BIN)/pip wheel --wheel-dir $(GPU_WHEELS) --group build --group gpu 'pip>=25.1' '.[cuda,onnx]'

test-gpu bench-gpu:
	$(if $(wildcard $(GPU_WHEELS)),PIP_NO_INDEX=1 PIP_FIND_LINKS=$(abspath $(GPU_WHEELS))) \
	  $(MAKE) VENV=build/gpu-venv run-$@

run-test-gpu: $(VENV)/tenure.stamp $(VENV)/gpu.stamp
	$(ON_GPU) $(BIN)/pytest tests/cuda tests/memory/contract
	$(ON_GPU) TENURE_TEST_CACHE=off $(COMPUTE_SANITIZER) --error-exitcode 1 --report-api-errors no \
	  --target-processes application-only $(BIN)/pytest tests/cuda tests/memory/contract
	JAX_PLATFORMS=cpu $(BIN)/pytest -n auto --maxprocesses 4

run-bench-gpu: $(VENV)/tenure.stamp $(VENV)/gpu.stamp
	$(BIN)/python -m benchmarks.gpu

bench-setup: $(VENV)/tenure.stamp $(VENV)/test.stamp $(VENV)/benchmark.stamp

format: $(VENV)/lint.stamp
	$(BIN)/ruff format
	find native tests -name '*.h' -o -name '*.cpp' | xargs $(BIN)/clang-format -i

clean:
	rm -rf $(VENV) build dist

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) 'pip>=25.1'

$(VENV)/tenure.stamp: $(VENV)/build.stamp $(NATIVE)
	$(EDITABLE) '.[onnx]'
	@touch $@

# NVIDIA's libraries take about a gigabyte, so only the tests get them.
$(VENV)/test.stamp: | $(VENV)/cuda.stamp
$(VENV)/cuda.stamp: pyproject.toml | $(VENV)/tenure.stamp
	$(EDITABLE) '.[cuda,onnx]'
	@touch $@

# One stamp for each dependency group of pyproject.toml.
$(VENV)/%.stamp: pyproject.toml | $(BIN)/pip
	$(INSTALL) --group $*
	@touch $@

.PRECIOUS: $(VENV)/%.stamp
