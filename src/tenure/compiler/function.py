"""`compile`, and the function that it makes."""

from __future__ import annotations

import functools
import inspect
import numbers
import operator
import sys
from collections.abc import Callable, Hashable, Mapping
from types import FunctionType
from typing import Any, Concatenate, Generic, ParamSpec, get_args, overload

import numpy as np
from numpy.typing import DTypeLike

from tenure.compiler import tracing
from tenure.compiler._native import shortcut_key, take_shortcut
from tenure.compiler.caches.memory import Cache
from tenure.compiler.calling import comparison, face, subclasses
from tenure.compiler.calling.bound import BoundStep
from tenure.compiler.calling.call import Call, Optimized, prepare
from tenure.compiler.calling.explanation import Explanation
from tenure.compiler.calling.history import History
from tenure.compiler.calling.inlining import inline
from tenure.compiler.calling.operands import Operands, check_dtypes, float_type, gather, requires_gradient
from tenure.compiler.calling.parameters import Parameters
from tenure.compiler.calling.shortcuts import DeviceShortcuts, Shortcut, shortcut_to
from tenure.compiler.calling.signature import Axes, parse
from tenure.compiler.ir.layout import Shape
from tenure.compiler.lowering.backend import Engine
from tenure.compiler.lowering.scratch import Scratch
from tenure.compiler.tracing.capture.captures import is_ours
from tenure.compiler.tracing.session import MAX_ITERATIONS, refuse
from tenure.errors import InputError
from tenure.memory import Tensor

# How many traces of one shape are kept, for captured values that change back or belong to several objects.
_VARIANTS = 32

_P = ParamSpec("_P")
_Q = ParamSpec("_Q")


def compile(
    signature: str,
    *,
    dtype: DTypeLike | None = None,
    engine: Engine = "auto",
    max_iterations: int = MAX_ITERATIONS,
) -> Callable[[Callable[_P, Any]], Compiled[_P]]:
    """Make a NumPy function that is written for one system run on whole batches, without allocating.

    Args:
        signature: The core axes of each input, as in "(n),(n,n),()". An axis is a name or a number.
            Any further leading axes are the batch, and broadcast.
        dtype: float32 or float64. The default is NumPy's promotion of the array inputs.
        engine: On the CPU, "generated" runs machine code that is made for the function, and "interpreted"
            runs precompiled kernels. "auto" takes the faster of those that this host has.
        max_iterations: The most iterations of any loop that ends by its data. A system that needs more fails.
    """
    cores = parse(signature)
    try:
        chosen = None if dtype is None else np.dtype(dtype)
    except TypeError:
        chosen = np.dtype(object)
    if chosen is not None and chosen not in (np.float32, np.float64):
        raise InputError(f"compile: dtype must be float32 or float64, not {dtype}")
    if not isinstance(engine, str) or engine not in get_args(Engine):
        raise InputError(f'compile: engine must be "auto", "generated" or "interpreted", not {engine!r}')
    if not isinstance(max_iterations, numbers.Integral) or not 0 < max_iterations < 2**31:
        raise InputError(
            f"compile: max_iterations must be a whole number from 1 to 2**31 - 1, not {max_iterations!r}"
        )
    return lambda function: Compiled(function, cores, chosen, engine, int(max_iterations))


class Compiled(Generic[_P]):
    """A function that is traced once for each set of core shapes, and then runs as native code."""

    _is_compiled = True
    __wrapped__: Callable[..., Any]
    __qualname__: str

    def __init__(
        self,
        function: Callable[..., Any],
        cores: tuple[Axes, ...],
        dtype: np.dtype[Any] | None,
        engine: Engine = "auto",
        max_iterations: int = MAX_ITERATIONS,
    ) -> None:
        self._parameters = Parameters(function, cores)
        functools.update_wrapper(self, function, updated=())
        self._signature = self._parameters.signature
        self.__doc__ = face.documentation(self.__doc__, self._signature)
        self._names = tuple(f"argument '{name}'" for name in self._signature.names)
        self._dtype, self._engine, self._max_iterations = dtype, engine, max_iterations
        self._receiver: tuple[Any, ...] = ()
        self._traces: Cache[Hashable, tuple[Optimized, ...]] = Cache(64)
        self._calls: Cache[Hashable, tuple[Call, ...]] = Cache(128)
        self._shortcuts: Cache[bytes, tuple[Shortcut, ...]] = Cache(128)
        self._device_shortcuts = DeviceShortcuts(128)
        self._history = History(self._signature.function, engine)
        self._scratch: Scratch = []

    # A type checker cannot add keywords to the function's own, nor turn its annotations into batches.
    @overload
    def __call__(self, /, *args: _P.args, **keywords: _P.kwargs) -> Any: ...
    @overload
    def __call__(self, /, *args: Any) -> Any: ...
    @overload
    def __call__(self, /, *args: Any, out: Any, info: Any = None, **keywords: Any) -> Any: ...
    @overload
    def __call__(self, /, *args: Any, info: Any, **keywords: Any) -> Any: ...
    def __call__(self, /, *args: Any, out: Any = None, info: Any = None, **keywords: Any) -> Any:
        """Run the function on every system.

        Args:
            out: Arrays for the results, arranged as the function returns them. They may be inputs.
            info: An int32 array of the batch's shape, which gets 0 for each system or the way it failed.
                Without it, a failure raises LinAlgError once all other systems are computed.
        """
        if not keywords:  # Plain arrays like ones that were seen before need none of the checks.
            result = take_shortcut(self._shortcuts, self._scratch, self._receiver, args, out, info)
            if result is None and self._device_shortcuts:
                result = self._device_shortcuts.take(self._scratch, self._receiver, args, out, info)
            if result is not None:
                return result
        return self._check_and_run(args, out, info, keywords)

    def _check_and_run(self, args: tuple[Any, ...], out: Any, info: Any, keywords: Mapping[str, Any]) -> Any:
        if self._parameters.is_method and not self._receiver and args:
            return self.__get__(args[0])(*args[1:], out=out, info=info, **keywords)
        args, static = self._parameters.match(args, keywords)
        if any(map(tracing.is_traced, args)):
            return self._inline(args, out, info, static)
        if any(map(requires_gradient, args)):
            return self._record(args, out, info, static)
        call, operands, _ = self._resolve(args, out, info, static)
        if call.entangled:
            args = tuple(_copy(operands.arrays[i]) if i in call.entangled else x for i, x in enumerate(args))
            call, operands, _ = self._resolve(args, out, info, static)
        elif not static and operands.accelerator:
            self._device_shortcuts.add(call, operands.accelerator, args, out, info, _VARIANTS)
        elif not static and (key := shortcut_key(args, out, info)):
            others = (known for known in self._shortcuts.get(key, ()) if known.launch is not call.launch)
            self._shortcuts.put(key, (shortcut_to(call), *others)[:_VARIANTS])
        return call.run(operands.arrays, out, operands.device, self._scratch, None)

    def _inline(self, args: tuple[Any, ...], out: Any, info: Any, static: Mapping[str, Any]) -> Any:
        if info is not None:
            name = self._signature.function
            raise refuse(f"{name}: info= cannot be traced", "pass it to the outermost compiled function")
        return inline(self.__wrapped__, self._signature, args, static, self._receiver, out)

    def _record(self, args: tuple[Any, ...], out: Any, info: Any, static: Mapping[str, Any]) -> Any:
        """Run a call that PyTorch may differentiate."""
        from tenure.compiler.calling.autograd import Recorded

        name = self._signature.function
        if out is not None:
            raise InputError(f"{name}: no gradient can pass through out=; leave it out, or detach the inputs")
        detached = tuple(x.detach() if requires_gradient(x) else x for x in args)
        call, operands, _ = self._resolve(detached, None, info, static)
        results = call.run(operands.arrays, None, operands.device, self._scratch, None)
        recorded = Recorded(name, call.trace, call.batch, functools.partial(Compiled, engine=self._engine))
        return recorded.attach(args, operands.arrays, results)

    def bind(
        self, /, *args: Any, out: Any = None, info: Any = None, stream: object = None, **keywords: Any
    ) -> BoundStep:
        """Check a call once, and return a step that repeats it on whatever the arrays then hold.

        Captured values, Python numbers and lists are frozen as they are now. `stream` is for CUDA.
        """
        args, static = self._parameters.match(args, keywords)
        call, operands, given = self._resolve(args, out, info, static)
        for index in (*call.entangled, *operands.copied):
            cause = (
                "overlaps other systems of out"
                if index in call.entangled
                else "is misaligned or byte-swapped"
            )
            raise InputError(f"{call.function}: cannot bind {self._names[index]}, which {cause}; bind a copy")
        return BoundStep(call, operands, given, out, self._scratch, stream)

    def explain(self, /, *args: Any, out: Any = None, info: Any = None, **keywords: Any) -> Explanation:
        """Describe the program that this call would run, without running it."""
        args, static = self._parameters.match(args, keywords)
        return Explanation(self._signature, self._resolve(args, out, info, static)[0].code)

    def check(self, /, *args: Any, samples: int = 8, **keywords: Any) -> None:
        """Run the plain function on some systems of this call, and raise TraceError where the two differ."""
        args, static = self._parameters.match(args, keywords)
        comparison.check_samples(self._signature.function, samples)
        call, operands, _ = self._resolve(args, None, None, static)
        comparison.check(
            functools.partial(self, *args, **static), self._plain(static), call, operands, samples
        )

    def _plain(self, static: Mapping[str, Any]) -> functools.partial[Any]:
        return functools.partial(self.__wrapped__, *self._receiver, **static)

    def _resolve(
        self, args: tuple[Any, ...], out: Any, info: Any, static: Mapping[str, Any]
    ) -> tuple[Call, Operands, tuple[Any, ...]]:
        """The call, its operands, and the objects that those were made from."""
        function, static_key = self._signature.function, self._parameters.key(static) if static else ()
        if self._parameters.is_method and not self._receiver:
            raise InputError(f"{function}: this is a method, so call it on an instance")
        outs = () if out is None else out if type(out) is tuple else (out,)
        if outs and any(isinstance(x, (tuple, list, dict)) for x in outs):
            optimized, _ = self._trace(gather(function, self._names, args, len(args)), static)
            outs = tuple(optimized.trace.flatten(out))
        given, names = args + outs, self._names + _out_names(len(outs))
        if info is not None:
            given, names = (*given, info), (*names, "info")
        operands = gather(function, names, given, len(args))

        key = (operands.key, out is None, info is None, static_key)
        known = self._calls.get(key, ())
        for call in known:
            if not call.trace.is_stale(self._receiver):
                break
        else:
            optimized, batch = self._trace(operands, static)
            if out is not None and len(outs) != (results := len(optimized.trace.graph.outputs)):
                raise InputError(
                    f"{function}: out must hold {results} arrays, one for each result, not {len(outs)}"
                )
            call = prepare(function, names, optimized, batch, operands, out is not None)
            self._calls.put(key, (call, *known[: _VARIANTS - 1]))
        if operands.subclassed and not is_ours(self.__wrapped__):
            subclasses.check(self._plain(static), call, operands, args, self._names)
        return call, operands, given

    def _trace(self, operands: Operands, static: Mapping[str, Any]) -> tuple[Optimized, Shape]:
        """The trace for these inputs, and their batch shape."""
        inputs = operands.arrays[: len(self._names)]
        check_dtypes(self._signature.function, self._names, inputs)
        batch, shapes = self._signature.split([array.shape for array in inputs])
        masks = tuple(array.dtype.kind == "b" for array in inputs)
        dtype = self._dtype or float_type([x.dtype for i, x in enumerate(inputs) if i not in operands.weak])
        integers = tuple(i for i, x in enumerate(inputs) if x.dtype.kind in "iu" or i in operands.weak)
        key = (shapes, masks, integers, dtype, self._parameters.key(static))
        known = self._traces.get(key, ())
        optimized = next((each for each in known if not each.trace.is_stale(self._receiver)), None)
        if optimized is None:
            trace = tracing.trace(
                self.__wrapped__, shapes, masks, dtype, static, self._receiver, self._max_iterations, integers
            )
            optimized = self._history.add(trace)
            self._traces.put(key, (optimized, *known[: _VARIANTS - 1]))
        return optimized, batch

    @property
    def __signature__(self) -> inspect.Signature:
        return face.signature(self.__wrapped__, is_bound=bool(self._receiver))

    @overload
    def __get__(self, instance: None, owner: type | None = None) -> Compiled[_P]: ...
    @overload
    def __get__(
        self: Compiled[Concatenate[Any, _Q]], instance: object, owner: Any = None
    ) -> Compiled[_Q]: ...
    def __get__(self, instance: object, owner: type | None = None) -> Compiled[...]:
        if instance is None or self._receiver or not self._parameters.is_method:
            return self
        method: Compiled[...] = object.__new__(Compiled)  # It shares the caches.
        method.__dict__ = {**self.__dict__, "_receiver": (instance,), "_unbound": self}
        return method

    def __repr__(self) -> str:
        return f"<compiled function {self._signature.function}>"

    def __reduce__(self) -> str | tuple[Any, ...]:
        """Programs stay behind: the function is compiled again where it is loaded."""
        if self._receiver:
            return Compiled.__get__, (self.__dict__["_unbound"], *self._receiver)
        try:
            named = operator.attrgetter(self.__qualname__)(sys.modules[self.__module__]) is self
        except (AttributeError, KeyError):
            named = False
        if named and self.__module__ != "__main__":
            return self.__qualname__
        return Compiled, (
            self._source if named else self.__wrapped__,
            self._signature.cores,
            self._dtype,
            self._engine,
            self._max_iterations,
        )

    @property
    def _source(self) -> Callable[..., Any]:
        """The function, under a name that leads to it, since its own now leads to this object.

        For a script's function, pickle stores that name, and cloudpickle stores the code.
        """
        f = self.__wrapped__
        if not isinstance(f, FunctionType):
            return f
        source = FunctionType(f.__code__, f.__globals__, f.__name__, f.__defaults__, f.__closure__)
        source.__kwdefaults__, source.__qualname__ = f.__kwdefaults__, f"{self.__qualname__}._source"
        # Pickle needs one object each time, and a cached property takes a lock that a fork can inherit.
        kept: Callable[..., Any] = vars(self).setdefault("_source", source)
        return kept


@functools.lru_cache(64)
def _out_names(count: int) -> tuple[str, ...]:
    return ("out",) if count == 1 else tuple(f"out[{index}]" for index in range(count))


def _copy(array: Any) -> Any:
    return array.clone() if isinstance(array, Tensor) else array.copy()
