#!/usr/bin/env bash
# Builds Tenure with sanitizers and runs tests under them. `make sanitize` sets up what this needs.
# Usage: tests/sanitize.sh address|thread [arguments for pytest, in place of the usual tests]
set -euo pipefail
cd "$(dirname "$0")/.."
kind=${1:?address or thread}
shift

case $kind in
  address)
    sanitizers=address,undefined runtime=libasan.so
    tests=(
      tests/memory tests/linalg tests/compiler/kernels tests/compiler/test_{calls,failures,programs,steps}.py
      tests/compiler/engines/test_{caching,fuzz,promises}.py
      tests/fstat/test_{maps,search}.py tests/planning/test_{allocator,groups,search,solver}.py
    )
    ;;
  thread)
    sanitizers=thread runtime=libtsan.so
    tests=(
      tests/compiler/{test_threads,engines/test_promises}.py tests/memory tests/fstat/test_{maps,search}.py -k thread
    )
    ;;
  *) echo "unknown sanitizer: $kind" >&2 && exit 2 ;;
esac
[ $# -eq 0 ] || tests=("$@")

folder=build/$kind
tests/rebuild.sh "$folder" -C cmake.build-type=Debug -C cmake.define.CMAKE_CXX_FLAGS_DEBUG=-Og \
  -C cmake.define.TENURE_SANITIZE=$sanitizers -C install.strip=false

# Python is not built with a sanitizer, so the runtime is preloaded, and with it the C++ library whose
# exceptions it intercepts. Python leaks on purpose at exit; the pool's statistics test for leaks instead.
export ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1
export UBSAN_OPTIONS=print_stacktrace=1
export TSAN_OPTIONS=halt_on_error=1:die_after_fork=0:allocator_may_return_null=1
export OPENBLAS_NUM_THREADS=1
preload="$(${CXX:-c++} -print-file-name=$runtime) $(${CXX:-c++} -print-file-name=libstdc++.so)"
# Older sanitizers cannot place their shadow memory under the address randomisation of newer kernels.
setarch -R env LD_PRELOAD="$preload" "$folder/venv/bin/python" -m pytest --capture=sys -n 2 "${tests[@]}"
