"""`load` and `save`. GPUtils' files are built here from the formula for an element's place."""

import itertools
import struct

import numpy as np
import pytest

import tenure as tn

SUFFIXES = (".npy", ".bt", ".txt")
BATCH = np.arange(24.0).reshape(4, 2, 3) / 7


def stored(batch):
    k, m, n = batch.shape
    elements = np.empty(batch.size, batch.dtype)
    for l, i, j in itertools.product(range(k), range(m), range(n)):
        elements[i + m * (j + n * l)] = batch[l, i, j]
    return (m, n, k), elements


def binary(batch):
    sizes, elements = stored(batch)
    return struct.pack("<3Q", *sizes) + elements.tobytes()


@pytest.mark.parametrize("batch", [BATCH, BATCH[:1], BATCH.astype("f4"), (BATCH * 7).astype("i4")])
def test_gputils_order_both_ways(device, tmp_path, batch):
    sizes, elements = stored(batch)
    (tmp_path / "theirs.bt").write_bytes(binary(batch))
    (tmp_path / "theirs.txt").write_text("".join(f"{x:.17g}\n" for x in (*sizes, *elements.tolist())))
    for suffix in ".bt", ".txt":
        tensor = tn.load(tmp_path / f"theirs{suffix}", batch.dtype, device)
        assert tensor.device is device and tensor._contiguous
        np.testing.assert_array_equal(tensor.numpy(), batch, strict=True)
        tn.save(tmp_path / f"ours{suffix}", tensor)
    assert (tmp_path / "ours.bt").read_bytes() == binary(batch)
    assert np.loadtxt(tmp_path / "ours.txt").tolist() == [*sizes, *elements.tolist()]


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("dtype", ["?", "i1", "u8", "i8", "f2", "f4", "f8"])
def test_any_bits_come_back(tmp_path, suffix, dtype):
    array = np.random.default_rng(0).integers(0, 2 if dtype == "?" else 256, (3, 5, 64), "u1").view(dtype)
    if array.dtype.kind == "f":
        array[0, 0, :4] = np.inf, -np.inf, -0.0, np.nan
    tn.save(path := tmp_path / f"a{suffix}", array[::-1, 1:])
    np.testing.assert_array_equal(tn.load(path, dtype).numpy(), array[::-1, 1:], strict=True)


@pytest.mark.parametrize("suffix", [".bt", ".txt", ".dtensor", ".BT"])
def test_fewer_axes_and_pythons_numbers(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    for given, wanted in (3, [[[3]]]), ([1, 2], [[[1], [2]]]), ([[1, 2]], [[[1, 2]]]), ([], [[]]):
        tn.save(path, given)
        assert (tn.load(path).tolist(), tn.load(path).dtype) == (wanted, np.float64)


def test_npy_agrees_with_numpy(device, tmp_path):
    path = tmp_path / "a.npy"
    for array in np.asfortranarray(BATCH + 1j), BATCH.astype(">f4"), np.int16(3), np.empty((0, 3)):
        np.save(path, array)
        tensor = tn.load(path, device=device)
        assert (tensor.shape, tensor.tolist()) == (array.shape, array.tolist())
        tn.save(path, tensor)
        np.testing.assert_array_equal(np.load(path), tensor.numpy(), strict=True)
    np.save(path, BATCH)
    assert tn.load(path, "float32").tolist() == BATCH.astype("f4").tolist()


def test_text_as_other_programs_leave_it(tmp_path):
    (path := tmp_path / "a.txt").write_bytes(b"\xef\xbb\xbf3\r\n1 \r\n1\r\n\r\n -nan\r\n1E+2\r\n-inf")
    np.testing.assert_array_equal(tn.load(path).numpy().ravel(), [np.nan, 100, -np.inf])


def npy(shape, descr="<f8"):
    header = repr({"descr": descr, "fortran_order": False, "shape": shape}).encode()
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header


@pytest.mark.parametrize(
    ("suffix", "contents", "dtype", "cause"),
    [
        (".bt", binary(BATCH.astype("f4")), None, "192 bytes as float64, but 96 .*pass dtype='float32'"),
        (".bt", binary(BATCH), "f4", "pass dtype='float64'"),
        (".bt", binary(BATCH.astype("i4")), "i8", "pass dtype='int32'"),
        (".bt", binary(BATCH.astype("u8")), "u2", "pass dtype='uint64'"),
        (".bt", binary(BATCH)[:-1], None, "2 by 3 by 4 elements.*no dtype would fit"),
        (".bt", struct.pack("<3Q", 1 << 40, 1 << 40, 1 << 63), None, "but 0 follow it"),
        (".bt", struct.pack("<3Q", 0, 1 << 63, 5), None, "cannot read"),
        (".bt", b"", None, "the header of a .bt file takes 24"),
        (".bt", binary(np.arange(-3, 3).reshape(1, 2, 3)), None, "pass dtype='int64'"),
        (".bt", binary(BATCH), "c8", "no complex numbers"),
        (".txt", b"2\n2\n1\n1\n2\n3\n", None, "4 lines, but 3 follow it"),
        (".txt", b"99999999999\n99999999999\n1\n1\n", None, "but 1 follow it"),
        (".txt", b"2\n-1\n1\n", None, "line 2: expected a size, not '-1'"),
        (".txt", b"3\n1\n1\n1\n\n1,5\nx\n", None, "line 6: expected one number .* not '1,5'"),
        (".txt", b"1\n1\n1\n1e39\n", "f4", "line 4: .*float32 can hold"),
        (".txt", b"1\n1\n1\n1.5\n", "i4", "line 4"),
        (".txt", b"1 2 3\n", None, "must start with three lines"),
        (".txt", binary(BATCH), None, "not UTF-8"),
        (".npy", npy((1 << 50,)), None, "but 0 follow it"),
        (".npy", npy((2,)) + bytes(24), None, "16 bytes, but 24 follow it"),
        (".npy", npy((-1, -1)) + bytes(8), None, "cannot read|not a .npy file"),
        (".npy", npy((1,), "|O") + bytes(8), None, "it holds object"),
        (".npy", npy((1,), "<c16") + bytes(16), "f8", "imaginary part"),
        (".npy", npy((1,))[:-3], None, "not a .npy file"),
        (".npy", b"PK\3\4", None, "not a .npy file"),
        (".csv", b"1", None, "names no format"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_a_bad_file_is_refused_before_anything_is_allocated(host, tmp_path, suffix, contents, dtype, cause):
    (path := tmp_path / f"bad{suffix}").write_bytes(contents)
    with pytest.raises(tn.InputError, match=f"bad{suffix}: .*({cause})"):
        tn.load(path, dtype, host)
    assert host.stats().allocations == ("imaginary" in cause)


def test_a_refused_save_leaves_the_file(tmp_path):
    (path := tmp_path / "a.bt").write_bytes(b"old")
    for array, cause in (np.ones((1,) * 4), "three axes"), (np.ones(2, "c8"), "complex"), (["a"], "convert"):
        with pytest.raises(tn.InputError, match=cause):
            tn.save(path, array)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


def test_bad_paths(tmp_path):
    with pytest.raises(tn.InputError, match=r"missing\.bt: cannot read: No such file"):
        tn.load(tmp_path / "missing.bt")
    with pytest.raises(tn.InputError, match="cannot write"):
        tn.save(tmp_path / "missing" / "a.npy", BATCH)
    with pytest.raises(tn.InputError, match="expected a path, not ndarray"):
        tn.save(BATCH, "a.npy")
