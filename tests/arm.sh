#!/usr/bin/env bash
# Cross-compiles Tenure for aarch64, and runs the numerical tests under QEMU. `make test-arm` runs this.
# It needs Debian's g++-aarch64-linux-gnu, mmdebstrap and qemu-user.
# Usage: tests/arm.sh [arguments for pytest, in place of the usual tests]
set -euo pipefail
cd "$(dirname "$0")/.."
tests=(
  tests/linalg tests/compiler/{kernels,test_programs.py}
  tests/compiler/engines/test_{fuzz,masks,regions,stopping,transposition}.py
  tests/compiler/{tracing,derivatives}/test_rules.py tests/fstat/test_{maps,search}.py tests/planning/test_search.py
)
[ $# -eq 0 ] || tests=("$@")
folder=$PWD/build/arm
root=$folder/root venv=$folder/venv

# Python and the C++ library come from this machine's release of Debian, and so match its cross-compiler.
if [ ! -d "$root" ]; then
  rm -rf "$root.new" && mkdir -p "$folder"
  mmdebstrap --quiet --variant=extract --architectures=arm64 --include=python3,libpython3-dev,libstdc++6 \
    "$(. /etc/os-release && echo "$VERSION_CODENAME")" "$root.new"
  mv "$root.new" "$root"
fi

# The interpreter takes this script for its own executable, so the processes that tests start are emulated too.
mkdir -p "$venv/bin"
echo "home = $root/usr/bin" > "$venv/pyvenv.cfg"
cat > "$venv/bin/python" <<SCRIPT
#!/bin/sh
exec qemu-aarch64 -cpu neoverse-n1 -L "$root" -0 "\$0" "$root/usr/bin/python3" "\$@"
SCRIPT
chmod +x "$venv/bin/python"
version=$("$venv/bin/python" -c 'import sysconfig; print(sysconfig.get_python_version())')
packages=$venv/lib/python$version/site-packages

if [ ! "$packages" -nt pyproject.toml ]; then
  rm -rf "$packages"
  python -c 'import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))["project"]["dependencies"], sep="\n")' |
    python -m pip install --quiet --no-compile --target "$packages" --only-binary :all: --python-version "$version" \
      --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 -r /dev/stdin hypothesis mpmath pytest pytest-xdist
fi

cmake -S . -B "$folder/native" -G Ninja --log-level WARNING -DCMAKE_BUILD_TYPE=Release \
  -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ \
  -DCMAKE_CXX_FLAGS="-idirafter $root/usr/include" -DCMAKE_CROSSCOMPILING_EMULATOR=env \
  -DPython_EXECUTABLE="$venv/bin/python" -DPython_INCLUDE_DIR="$root/usr/include/python$version" \
  -DPython_NumPy_INCLUDE_DIR="$packages/numpy/_core/include" -Dnanobind_DIR="$(python -m nanobind --cmake_dir)"
cmake --build "$folder/native"
rm -rf "$packages/tenure" && cp -r src/tenure "$packages"
cmake --install "$folder/native" --prefix "$packages" > /dev/null

# The tests that count calls of malloc preload a library, which the script above cannot pass on.
"$venv/bin/python" -m pytest -k "not malloc" "${tests[@]}"
