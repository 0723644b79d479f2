"""Finds a device by its name. A back end is imported only when one of its devices is asked for."""

import copyreg
import re
from collections.abc import Callable
from importlib import import_module
from typing import NamedTuple, Protocol, cast

from tenure.errors import DeviceError, InputError
from tenure.memory.backend import Device, open_devices


class Backend(Protocol):
    """A back end's module. Each function raises `DeviceError`, with the cause, if it cannot do its job."""

    def device_count(self) -> int: ...

    def choose_device(self, index: int | None, name: str | None) -> int:
        """The index of a device that exists. At most one of the arguments is given."""

    def open_device(self, index: int) -> Device:
        """A new object each time. It should take nothing from the driver until it is used."""

    def locate(self, address: int) -> int:
        """The index of the device that an address lies on. Only "cuda" is asked."""


class Kind(NamedTuple):
    module: str
    dlpack_types: tuple[int, ...]
    """The device types of DLPack whose memory this kind can use. It exports as the first."""


KINDS = {
    "cpu": Kind("tenure.memory.host", (1, 3)),  # 3 is host memory that CUDA has pinned.
    "cuda": Kind("tenure.cuda", (2, 13)),  # 13 is managed memory.
}

_SPEC = re.compile(r"([a-z]+)(?::([0-9]{1,6}))?")


def device(spec: str | Device = "cpu", *, name: str | None = None) -> Device:
    """The device "cpu", "cpu:1", "cuda", "cuda:1" and so on. A closed device is opened afresh.

    Args:
        spec: A kind with an optional index, or a device. Each index of "cpu" is a pool of its own.
        name: Choose the first GPU whose name contains this text.

    Raises:
        DeviceError: There is no such device, or it cannot be used.
    """
    if not isinstance(spec, str | Device):
        raise InputError(f"device: expected a device, or a name such as 'cpu' or 'cuda:0', not {spec!r}")
    found = open_devices.get(str(spec)) if name is None else None
    if found is None:
        found = _open(*_parse(str(spec), name), name)
    found._check("device")
    return found


def devices() -> list[Device]:
    """Every device that works here: the host, its further pools that are open, and then each GPU."""
    return survey()[0]


def survey() -> tuple[list[Device], dict[str, str]]:
    """The devices that work, and for each kind or device that does not, the reason."""
    working, problems = [], {}
    for kind in KINDS:
        try:
            indices = set(range(backend(kind).device_count()))
        except DeviceError as error:
            problems[kind] = str(error)
            continue
        indices |= {each.index for each in list(open_devices.values()) if each.kind == kind}
        for index in sorted(indices):
            try:
                working.append(device(f"{kind}:{index}"))
            except DeviceError as error:
                problems[f"{kind}:{index}"] = str(error)
    return working, problems


def resolve(spec: str | Device) -> Device:
    """As `device`, but a closed device stays closed, so that using it raises."""
    return spec if isinstance(spec, Device) else device(spec)


def backend(kind: str) -> Backend:
    try:
        return cast(Backend, import_module(KINDS[kind].module))
    except ImportError as error:
        raise DeviceError(
            f"device: the {kind} back end cannot be loaded ({error}); pip install 'tenure[{kind}]'"
        ) from error


def _parse(spec: str, name: str | None) -> tuple[str, int | None]:
    match = _SPEC.fullmatch(spec.lower())
    if not match or match[1] not in KINDS:
        kinds = " or ".join(map(repr, KINDS))
        raise DeviceError(
            f"device: there is no device {spec!r}; write {kinds}, with an optional index as in 'cpu:1'"
        )
    if name is not None and (not isinstance(name, str) or not name):
        raise InputError(f"device: name must be part of a GPU's name, not {name!r}")
    if name is not None and match[2]:
        raise InputError(f"device: {spec!r} and name={name!r} each choose a device; give only one of them")
    return match[1], int(match[2]) if match[2] else None


def _open(kind: str, index: int | None, name: str | None) -> Device:
    module = backend(kind)
    index = module.choose_device(index, name)
    for candidate in list(open_devices.values()):
        if (candidate.kind, candidate.index) == (kind, index):
            return candidate
    # No lock, which a fork could leave held: of two threads that open a device, both keep the first.
    opened = module.open_device(index)
    copyreg.pickle(type(opened), _by_name)
    kept = open_devices.setdefault(str(opened), opened)
    if kept is not opened:
        opened.close()
    kept._tidy()
    return kept


def _by_name(opened: Device) -> tuple[Callable[..., Device], tuple[str]]:
    """How a device is pickled."""
    return device, (str(opened),)
