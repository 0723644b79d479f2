"""The lengths of fuzzers: a short one for every run, and the full one for `make fuzz`."""

import pytest


def rounds(short, full):
    """Gives a test the argument `rounds`."""
    return pytest.mark.parametrize("rounds", [short, pytest.param(full, marks=pytest.mark.fuzz)])


def seeds(short, full):
    """Runs a test for each `seed` below those numbers."""
    later = (pytest.param(seed, marks=pytest.mark.fuzz) for seed in range(short, full))
    return pytest.mark.parametrize("seed", [*range(short), *later])
