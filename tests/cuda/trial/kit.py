"""Unpacks the kit's wheels into a folder of their own, and describes the machine."""

import filecmp
import platform
import shutil
import subprocess
import sys
from importlib import metadata

from tests.cuda.trial.parts import ROOT

_PACKAGES = (
    *("tenure", "numpy", "cuda-bindings", "nvidia-cuda-nvrtc", "nvidia-cublas", "nvidia-cusolver"),
    *("nvmath-python", "torch", "cupy-cuda13x", "jax"),
)


def install(kit, site):
    if not any(kit.glob("tenure-*.whl")):
        sys.exit(
            f"{kit} has no wheel of Tenure; run `make gpu-kit PYTHON={_python()}` where there is a network"
        )
    shutil.rmtree(site, ignore_errors=True)
    options = ["--quiet", "--no-index", "--no-deps", "--no-compile", "--disable-pip-version-check"]
    command = [sys.executable, "-m", "pip", "install", *options, "--target", site, *kit.glob("*.whl")]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{done.stderr}The wheels in {kit} do not install; make them with PYTHON={_python()}")


def describe(site, variables):
    """Lines for the head of the report."""
    listing = [sys.executable, "-m", "tenure", "devices"]
    devices = subprocess.run(
        listing, env=variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    yield f"Python {platform.python_version()} on {platform.platform()}"
    yield from devices.stdout.splitlines()
    for name in _PACKAGES:
        found = next(iter(metadata.distributions(name=name, path=[str(site), *sys.path])), None)
        yield f"{name} {found.version if found else 'is missing'}"
    if changed := [path for path in (ROOT / "src").rglob("*.py") if not _is_in(site, path)]:
        yield f"The wheel is not of this checkout: {changed[0].relative_to(ROOT)} differs."


def _is_in(site, source):
    installed = site / source.relative_to(ROOT / "src")
    return installed.exists() and filecmp.cmp(source, installed, shallow=False)


def _python():
    return f"python{sys.version_info.major}.{sys.version_info.minor}"
