import os

import pytest

from tests.cuda import fake

# Asked for and not detected, so that a GPU that does not work fails its tests instead of skipping them.
needs_driver = pytest.mark.skipif(
    "cuda" not in os.environ.get("TENURE_TEST_DEVICES", ""),
    reason="run on the fake driver by test_on_fake_driver.py, and on a GPU by `make test-gpu`",
)
needs_fake = pytest.mark.skipif(not fake.is_loaded(), reason="only the fake driver can show this")
is_watched = fake.is_loaded() and "libasan" not in os.environ.get("LD_PRELOAD", "")
needs_watching = pytest.mark.skipif(
    not is_watched,
    reason="only the fake driver sees each access, and not under AddressSanitizer",
)
