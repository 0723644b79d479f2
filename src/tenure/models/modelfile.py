"""Reading the bytes of a model, and naming the files that are often mistaken for one."""

import stat
from pathlib import Path

from tenure.errors import InputError
from tenure.files import PathLike, reading

# Neither a protocol buffer nor a flatbuffer can be larger.
SIZE_LIMIT = (1 << 31) - 1

# Where a mark lies, the mark, and what it shows the file to be.
_MARKS = (
    (0, b"version https://git-lfs", "a Git LFS pointer; fetch the model with `git lfs pull`"),
    (0, b"<!DOCTYPE", "a web page; download the raw file"),
    (0, b"<!doctype", "a web page; download the raw file"),
    (0, b"PK\x03\x04", "a ZIP archive, such as a PyTorch or Keras checkpoint"),
    (0, b"\x1f\x8b\x08", "compressed with gzip"),
    (0, b"\x89HDF", "an HDF5 file, such as a Keras checkpoint"),
    (4, b"TFL3", "a TFLite model; end its name in .tflite"),
    (4, b"ORTM", "in ONNX Runtime's own format"),
    (4, b"ET12", "an ExecuTorch program"),
)


def read_model_bytes(path: PathLike) -> bytes:
    """The whole file. Errors give the cause alone, and the caller adds the path."""
    with reading():
        status = Path(path).stat()
        if not stat.S_ISREG(status.st_mode):
            raise InputError("cannot read: not a regular file")
        if status.st_size > SIZE_LIMIT:
            raise InputError(f"has {status.st_size} bytes, and the limit for a model is 2 GiB")
        return Path(path).read_bytes()


def wrong_file(content: bytes, kind: str) -> InputError:
    """The error for a file that does not parse as `kind`."""
    if not content:
        return InputError(f"not {kind}: the file is empty")
    for position, mark, verdict in _MARKS:
        if content.startswith(mark, position):
            return InputError(f"not {kind}: it is {verdict}")
    return InputError(f"not {kind}: the file is truncated, or of another format")
