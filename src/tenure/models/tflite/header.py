"""A header for C or C++ firmware: the model's bytes, the arena's size and the resolver's operators."""

import re
from pathlib import Path

from tenure.files import PathLike, replacing
from tenure.models.tflite import schema
from tenure.models.tflite.blocks import padded
from tenure.models.tflite.footprint import Footprint
from tenure.models.tflite.resolver import method_of

_BYTES_PER_LINE = 16
_TEMPLATE = """\
/* Written by Tenure. Include it in one source file. */
#ifndef {PREFIX}_MODEL_H_
#define {PREFIX}_MODEL_H_

#ifndef __cplusplus
#include <stdalign.h>
#endif

/* The bytes of the arena, which must be aligned to {alignment}.
   This is {basis}. */
#define {PREFIX}_ARENA_SIZE {arena}

#define {PREFIX}_OPERATOR_COUNT {count}
#define {PREFIX}_OPERATOR_NAMES {{{names}}}

/* Adds the operators to a tflite::MicroMutableOpResolver<{PREFIX}_OPERATOR_COUNT>,
   and is true if all went well.{custom} */
#define {PREFIX}_ADD_OPERATORS(resolver) ( \\
    {additions})

#define {PREFIX}_MODEL_SIZE {size}
alignas({alignment}) static const unsigned char {prefix}_model[{PREFIX}_MODEL_SIZE] = {{
{data}
}};

#endif
"""


def write_header(footprint: Footprint, path: PathLike) -> None:
    """Its identifiers start with the file's name. Text from the model appears only in string literals."""
    prefix = re.sub(r"[^a-z0-9]+", "_", Path(path).stem.lower()).strip("_")
    prefix = prefix if prefix[:1].isalpha() else f"tflite_{prefix}".rstrip("_")
    content = footprint.model.content
    methods = dict(sorted({node.name: method_of(node) for node in footprint.model.nodes}.items()))
    additions = [f"(resolver).{method}() == kTfLiteOk" for method in methods.values() if method]
    custom = "\n   It leaves out the custom operators of your own, which you must add with AddCustom."
    lines = (content[start : start + _BYTES_PER_LINE] for start in range(0, len(content), _BYTES_PER_LINE))
    text = _TEMPLATE.format(
        prefix=prefix,
        PREFIX=prefix.upper(),
        alignment=schema.ALIGNMENT,
        basis=footprint.basis,
        arena=padded(footprint.arena),
        count=len(methods),
        names=", ".join(map(_literal, methods)),
        custom=custom if None in methods.values() else "",
        additions=" && \\\n    ".join(additions or ["1"]),
        size=len(content),
        data="\n".join(f"  0x{line.hex(',').replace(',', ', 0x')}," for line in lines),
    )
    with replacing(path) as file:
        file.write(text.encode())


def _literal(text: str) -> str:
    """An octal escape has at most three digits, so it cannot swallow the character after it."""
    escaped = re.sub(rb"[^A-Za-z0-9_ .-]", lambda byte: b"\\%03o" % byte[0][0], text.encode())
    return f'"{escaped.decode()}"'
