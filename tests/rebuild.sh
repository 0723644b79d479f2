#!/usr/bin/env bash
# Makes FOLDER/venv: an environment with a Tenure of its own, which borrows every other package from the
# current one.
# Usage: tests/rebuild.sh FOLDER [arguments for pip install]
set -euo pipefail
cd "$(dirname "$0")/.."
folder=${1:?a folder to build in}
shift

python -m venv --without-pip "$folder/venv"
packages='import sysconfig; print(sysconfig.get_path("purelib"))'
borrowed=$(python -c "$packages") own=$("$folder/venv/bin/python" -c "$packages")
echo "$borrowed" > "$own/borrowed.pth"
ln -sfn "$borrowed/nvidia" "$own/nvidia"  # NVIDIA's loader searches site-packages, and not sys.path.
"$folder/venv/bin/python" -m pip install --quiet --no-deps --no-build-isolation --ignore-installed \
  -C build-dir="$folder/native" "$@" .
