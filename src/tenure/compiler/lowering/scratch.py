"""The host memory that a compiled function keeps from call to call."""

from tenure.memory import Buffer

# An address, a size in bytes, and what holds that memory even if its device is closed.
Lease = tuple[int, int, object]

# The leases that no call is using. A launch takes one, replaces it if it is too small, and gives it back.
# It does so under the GIL, so threads need no lock, and a fork can inherit none.
Scratch = list[Lease | None]


def new_lease(size: int) -> Lease:
    pin = Buffer(size).allocate()._pin()
    return pin.address, size, pin
