# Every target sets up what it needs in .venv. A machine needs Python 3.11+ and a C++20 compiler.
PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/pip install --quiet --no-compile
EDITABLE := $(INSTALL) --no-build-isolation --config-settings build-dir=build/release --editable
NATIVE := CMakeLists.txt $(shell find native -type f)
OWN_PATH := $(PATH)
export PATH := $(abspath $(BIN)):$(PATH)
# Packages are installed without bytecode, and the tests start many interpreters that should share it.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test fuzz sanitize test-arm test-clang test-install gpu-kit test-gpu bench-gpu bench-setup lint format clean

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

# What a GPU's machine lacks: Tenure and nvmath-python, as wheels. Run it where there is a network, with that
# machine's version of Python, and carry the checkout over with $(GPU_KIT).
GPU_KIT := wheelhouse/gpu
gpu-kit test-gpu bench-gpu: PATH := $(OWN_PATH)
gpu-kit:
	rm -rf $(GPU_KIT)
	$(PYTHON) -m pip wheel --quiet --no-deps --wheel-dir $(GPU_KIT) --config-settings build-dir='build/{wheel_tag}' \
	  . 'nvmath-python>=1.1,<2' cuda-pathfinder

# These use the machine's own Python and libraries, and install nothing into them. See docs/cuda.md.
test-gpu:
	$(PYTHON) -m tests.cuda.trial $(PARTS)

bench-gpu:
	$(PYTHON) -m tests.cuda.trial benchmarks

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
