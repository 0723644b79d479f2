"""Has llvmlite turn a module into an object file. It sets no global option, since Numba may share LLVM."""

import functools
from typing import Any

from tenure.compiler.host.llvm.targets import Target
from tenure.errors import DeviceError

_OLDEST_LLVM = 20


def assemble(module: str, target: Target) -> bytes:
    """Only one thread at a time may call this, since all share the target machine."""
    llvm, machine = _llvm(), _machine(target)
    # A context of its own takes the module's constants and types with it.
    with llvm.create_context() as context, llvm.parse_assembly(module, context) as parsed:
        parsed.triple, parsed.data_layout = target.triple, str(machine.target_data)
        parsed.verify()
        return bytes(machine.emit_object(parsed))


@functools.cache
def _llvm() -> Any:
    try:
        import llvmlite.binding as llvm
    except (ImportError, OSError) as error:
        raise DeviceError(f"llvmlite cannot be loaded ({error}); install it with pip") from error
    if llvm.llvm_version_info[0] < _OLDEST_LLVM:
        raise DeviceError("this llvmlite is too old; install 0.46 or later")
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    llvm.initialize_native_asmparser()
    return llvm


@functools.cache
def _machine(target: Target) -> Any:
    return (
        _llvm()
        .Target.from_triple(target.triple)
        .create_target_machine(target.cpu, target.features, opt=1, reloc="pic", codemodel="small")
    )
