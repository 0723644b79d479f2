"""The public ways to compute maps."""

from typing import Any, Self

import numpy as np

from tenure.errors import DeviceError, FreedError, InputError
from tenure.fstat.atoms import Atoms, checked_atoms
from tenure.fstat.grid import Windows, bins_of, choose_windows
from tenure.fstat.mapper import Mapper, new_map, require_room_for_map
from tenure.fstat.result import TransientMap
from tenure.memory import Device, registry
from tenure.memory.sharing import share


def transient_map(
    atoms: Any,
    window: str = "rect",
    *,
    t0: int | None = None,
    t0_band: int | None = None,
    dt0: int | None = None,
    tau: int | None = None,
    tau_band: int | None = None,
    dtau: int | None = None,
    t_atom: int | None = None,
    bayes: bool = False,
    keep_map: bool = True,
    out: Any = None,
    device: str | Device = "cpu",
) -> TransientMap:
    """The F-statistic of one template for every start time and duration of a grid. Times are whole seconds.

    Args:
        atoms: An array of `ATOM`, a list with one for each detector, or lalpulsar's `MultiFstatAtomVector`.
        window: "rect", "exp", or "none" for one rectangle over all the data, whatever the grid.
        t0: The earliest start, in GPS seconds. By default that of the first atom.
        t0_band: How much later the last start may be. By default up to two atoms before the data ends.
        dt0: The step between starts. By default one atom.
        tau: The shortest duration or decay time. By default two atoms.
        tau_band: How much longer the last may be. By default up to the span of the data.
        dtau: The step between durations. By default one atom.
        t_atom: The length of an atom. By default it is told from the times.
        bayes: Also compute the Bayes factor and the posteriors.
        keep_map: If false, the result has no `F`, and memory grows only with the sides of the grid.
        out: A contiguous float32 array for `F`, on the host or on `device`.
        device: Where to compute.

    Raises:
        InputError: The atoms or the grid are not valid.
        DeviceError: The device cannot be used.
        OutOfMemoryError: The map is too large to keep.
    """
    operation = "transient_map"
    checked = checked_atoms(atoms, operation)
    given = {"t0": t0, "t0_band": t0_band, "dt0": dt0, "tau": tau, "tau_band": tau_band, "dtau": dtau}
    windows = choose_windows(window, bins_of(checked, t_atom, operation), given, operation)
    where = registry.resolve(device)
    target = _target(out, keep_map, windows, where, operation)
    return Mapper(windows.grid(), bool(bayes), where)(checked, windows, target, operation)


class TransientSearch:
    """Maps for many templates over the same data. Call it with each template's atoms.

    It takes the arguments of `transient_map`, and uses these atoms only for their times. It plans one arena,
    so that a call allocates nothing but its result. Threads that call it at once get an arena each.
    A pickled search plans its arena again where it is loaded, and leaves `out` behind.
    """

    __slots__ = ("__weakref__", "_bayes", "_keep_map", "_mapper", "_out", "_windows")
    _mapper: Mapper | None
    _out: Any

    def __init__(
        self,
        atoms: Any,
        window: str = "rect",
        *,
        t0: int | None = None,
        t0_band: int | None = None,
        dt0: int | None = None,
        tau: int | None = None,
        tau_band: int | None = None,
        dtau: int | None = None,
        t_atom: int | None = None,
        bayes: bool = False,
        keep_map: bool = True,
        out: Any = None,
        device: str | Device = "cpu",
    ) -> None:
        operation = "TransientSearch"
        bins = bins_of(checked_atoms(atoms, operation), t_atom, operation)
        given = {"t0": t0, "t0_band": t0_band, "dt0": dt0, "tau": tau, "tau_band": tau_band, "dtau": dtau}
        windows = choose_windows(window, bins, given, operation)
        where = registry.resolve(device)
        if out is not None:
            _target(out, keep_map, windows, where, operation)
        elif keep_map:
            require_room_for_map(windows, operation)
        self.__setstate__((windows, bool(bayes), bool(keep_map), where))
        self._out = out

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of start times and of durations."""
        return self._windows.t0.size, self._windows.tau.size

    def __call__(self, atoms: Any, *, out: Any = None) -> TransientMap:
        """The map of a template whose atoms begin and end where the search's did."""
        operation = "TransientSearch"
        mapper = self._open(operation)
        checked = checked_atoms(atoms, operation)
        self._check_span(checked, operation)
        out = self._out if out is None else out
        target = _target(out, self._keep_map, self._windows, mapper.device, operation)
        return mapper(checked, self._windows, target, operation)

    def close(self) -> None:
        """Free the arena. Results stay valid. May be repeated."""
        self._mapper = self._out = None

    def __enter__(self) -> Self:
        self._open("TransientSearch.__enter__")
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        windows = f"{self.shape[0]} by {self.shape[1]} {self._windows.window} windows"
        if self._mapper is None:
            return f"<closed TransientSearch of {windows}>"
        return f"<TransientSearch of {windows}, device='{self._mapper.device}'>"

    def __getstate__(self) -> tuple[Windows, bool, bool, Device]:
        return self._windows, self._bayes, self._keep_map, self._open("pickle").device

    def __setstate__(self, state: tuple[Windows, bool, bool, Device]) -> None:
        self._windows, self._bayes, self._keep_map, device = state
        self._mapper = Mapper(self._windows.grid(), self._bayes, device)
        self._out = None

    def _open(self, operation: str) -> Mapper:
        if (mapper := self._mapper) is None:
            raise FreedError(f"{operation}: this search was closed; make a new one")
        return mapper

    def _check_span(self, atoms: Atoms, operation: str) -> None:
        planned = self._windows.bins
        if (bins := bins_of(atoms, planned.t_atom, operation)) != planned:
            raise InputError(
                f"{operation}: these atoms run from {bins.origin} to {bins.end}, but the search was planned "
                f"for {planned.origin} to {planned.end}; make a new search for other data"
            )


def _target(out: Any, keep_map: bool, windows: Windows, device: Device, operation: str) -> Any:
    """Where the map goes, in the form that an engine takes."""
    if out is None:
        return new_map(windows, operation) if keep_map else None
    if not keep_map:
        raise InputError(f"{operation}: out is for the map, but keep_map is False; leave out one of them")
    shape = (windows.t0.size, windows.tau.size)
    tensor = share(out, operation)
    if tensor is None or tensor.shape != shape or tensor.dtype != np.float32:
        array = out if isinstance(out, np.ndarray) else tensor
        found = f"a {type(out).__name__}" if array is None else f"{array.dtype} of shape {array.shape}"
        raise InputError(f"{operation}: out must be a float32 array of shape {shape}, not {found}")
    if tensor._readonly or not tensor._contiguous or tensor._pin().address % 4:
        raise InputError(f"{operation}: out must be writable, aligned and contiguous in row-major order")
    if tensor.device._host:
        return out if isinstance(out, np.ndarray) else tensor._array(operation)
    if tensor.device != str(device):
        raise DeviceError(
            f"{operation}: out lies on {tensor.device}, but the map is computed on {device}; "
            f"pass device='{tensor.device}'"
        )
    return tensor
