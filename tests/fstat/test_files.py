"""Atoms files, and `tenure fstat`."""

import io
import json
import random
import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

import tenure as tn
from tenure.fstat import ATOM, read_atoms, transient_map
from tenure.fstat.grid import Axis
from tenure.fstat.writer import map_text
from tests import fuzzing
from tests.fstat.oracle import START, T, simulate

ATOMS = simulate(24, keep=0.9, offset=900, signal=(8, 16, 4))
HEADER = "%% made by a test\n%% tGPS    a2       b2        ab        Fa_re     Fa_im     Fb_re     Fb_im\n"


def as_text(atoms):
    rows = [
        (t, a2, b2, ab, fa.real, fa.imag, fb.real, fb.imag)
        for t, a2, b2, ab, fa, fb in np.hstack(atoms).tolist()
    ]
    return HEADER + "".join(f"{t} {' '.join(f'{x:.9g}' for x in numbers)}\n" for t, *numbers in rows)


TEXT = as_text(ATOMS)


@pytest.fixture
def path(tmp_path):
    (tmp_path / "atoms.dat").write_text(TEXT)
    return tmp_path / "atoms.dat"


def reversed_columns(text):
    return "\n".join(" ".join(line.lstrip("%").split()[::-1]) for line in text.splitlines()[1:])


@pytest.mark.parametrize(
    "contents",
    [
        TEXT.encode(),
        TEXT.removeprefix(HEADER).rstrip().encode(),
        TEXT.replace("%%", "#").replace("\n", "  # é\r\n\r\n").encode("utf-8-sig"),
        TEXT.replace("\n", "\r").encode("utf-16"),
        TEXT.replace(" ", ",").encode(),
        TEXT.replace(" ", "\t").replace("%%\ttGPS", "tGPS").encode(),
        TEXT.replace(" ", ";").replace(".", ",").encode(),
        (as_text(ATOMS[:1]) + as_text(ATOMS[1:])).encode(),
        reversed_columns(TEXT).encode(),
    ],
    ids=range(9),
)
def test_files_as_people_save_them(path, contents):
    path.write_bytes(contents)
    found = read_atoms(path)
    assert [each.dtype for each in found] == [ATOM, ATOM]
    assert [each.tolist() for each in found] == [each.tolist() for each in ATOMS]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has no atoms"),
        (HEADER, "has no atoms"),
        ("1000000000 3600 1.8\n", "line 1: found 3 columns, like a map"),
        (HEADER + "1 1 1 1 1 1 1\n", "line 3: found 7 columns"),
        ("My atoms\n" + TEXT, "line 1: found the text 'My atoms' outside a comment"),
        ("1 1 1 1 x 1 1 1\n", "line 1: 'x' is not a number"),
        ("1 1 1 1 nan 1 1 1\n", "line 1: fa is .*finite"),
        ("1 1 1 1e39 1 1 1 1\n", "line 1: ab is inf"),
        ("\n1 1 -1 1 1 1 1 1\n", "line 2: b2 is -1.0.*negative"),
        ("1.5 1 1 1 1 1 1 1\n", "the time 1.5 is not whole"),
        ("5e9 1 1 1 1 1 1 1\n", "the time 5000000000.0 is not"),
        (as_text([ATOMS[0][::-1]]), "line 4: .*unsorted"),
    ],
    ids=range(12),
)
def test_bad_files(path, text, message):
    path.write_text(text)
    with pytest.raises(tn.InputError, match=f"atoms.dat: .*{message}"):
        read_atoms(path)


@fuzzing.rounds(400, 8000)
def test_any_bytes_give_a_result_or_an_input_error(path, rounds):
    rng, outcomes = random.Random(0), set()
    pieces = [b"", b"\n", b" ", b",", b"-", b"%", b"9", b"e38", b"nan", b"\0", b"\xff", b"1_0", b"\n1"]
    for _ in range(rounds):
        contents = bytearray(TEXT.encode())
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(contents))
            contents[at : at + rng.choice([0, 1, 1, 90])] = rng.choice(pieces)
        path.write_bytes(contents)
        try:
            result = transient_map(
                read_atoms(path), rng.choice(["rect", "exp"]), t0_band=9 * T, tau_band=9 * T
            )
            outcomes.add(bool(np.isfinite(result.F).all()))
        except tn.InputError:
            outcomes.add("refused")
    assert outcomes == {True, "refused"}


@pytest.mark.parametrize(
    ("atoms", "window", "stored", "tolerance"),
    [
        ("cfsv2_atoms.dat", "rect", "cfsv2_map.dat", 1e-4),
        ("pyfstat_atoms.dat", "rect", "lalpulsar_map_rect.dat", 1e-4),
        ("pyfstat_atoms.dat", "rect", "pyfstat_map_rect.dat", 1e-4),
        ("pyfstat_atoms.dat", "exp", "pyfstat_map_exp.dat", 3e-2),
    ],
)
def test_real_atoms_give_the_real_maps(cli, data, tmp_path, atoms, window, stored, tolerance):
    assert [len(each) for each in read_atoms(data / "fstat" / atoms)] == [20, 21]
    options = "--window", window, "--t0-band", 36000, "--tau-band", 36000, "--json"
    done = cli("fstat", data / "fstat" / atoms, *options, "-o", tmp_path / "map.dat")
    ours, theirs = np.loadtxt(tmp_path / "map.dat"), np.loadtxt(data / "fstat" / stored, comments=("#", "%"))
    np.testing.assert_allclose(ours[:, 2], theirs[:, -1], rtol=tolerance, atol=2 * tolerance)
    np.testing.assert_array_equal(ours[:, :2], theirs[:, -3:-1])
    if window == "rect":
        found, expected = json.loads(done.stdout), np.loadtxt(data / "fstat/cfsv2_stats.dat", comments="%")
        names = "t0_ml", "tau_ml", "max_2F", "ln_bayes", "t0_mp", "tau_mp"
        assert [found[name] for name in names] == pytest.approx(expected[6:], abs=5.1e-3)


def test_the_command_prints_the_best_window(cli, path):
    expected = transient_map(ATOMS, "exp", t0=START + 5, dt0=900, bayes=True)
    done = cli("fstat", path, "--window", "exp", "--t0", START + 5, "--dt0", 900)
    assert (done.returncode, done.stderr) == (0, "")
    assert re.search(
        rf"t0 +{expected.t0_ml} +tau +{expected.tau_ml} +2F +{2 * expected.max_F:.8g}\n", done.stdout
    )
    assert f"ln B {expected.ln_bayes:.8g}" in done.stdout


def test_many_files_run_past_a_bad_one(cli, path, tmp_path):
    (tmp_path / "one.dat").write_text(as_text([ATOMS[0][:1]]))
    (tmp_path / "last.dat").write_text(as_text(ATOMS[:1]))
    sources = [path, *(tmp_path / name for name in ("one.dat", "missing.dat", "last.dat"))]
    done = cli("fstat", *sources, "--json", "-o", tmp_path / "{name}.map")
    assert done.returncode == 2
    assert [json.loads(line)["detectors"] for line in done.stdout.splitlines()] == [2, 1]
    assert re.fullmatch(
        r"tenure: .*one.dat: .*give --t-atom.*\ntenure: .*missing.dat: cannot read.*\n", done.stderr
    )
    assert sorted(each.name for each in tmp_path.glob("*.map")) == ["atoms.map", "last.map"]


def test_many_files_show_progress_on_a_terminal(cli, path, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    assert "1 of 2 files" in cli("fstat", path, path).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["atoms.dat", "-o", "map.dat"], "put {name} in its name"),
        (["-o", "atoms.dat"], "one of the inputs"),
        (["-o", "map.dat", "--plot", "map.jpg"], "end its name in .png"),
        (["-o", "map.dat", "--plot", "plots/{name}.png"], "there is no folder plots"),
        (["-o", "x" * 300], "cannot write: File name too long"),
        (["-o", "."], "this is a folder"),
        (["-o", "map.dat", "--dt0", 0], "dt0 is zero"),
        (["--t0", 0], "misses the data"),
        (["--tau-band", -1], "--tau-band must be at least 0"),
        (["--device", "tpu"], "no device 'tpu'"),
        (["-o", "map.dat", "--dt0", 1, "--dtau", 1, "--tau-band", 4 * 10**9], "leave out -o and --plot"),
    ],
)
def test_bad_usage_writes_nothing(cli, path, monkeypatch, arguments, message):
    monkeypatch.chdir(path.parent)
    done = cli("fstat", "atoms.dat", *arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
    assert (list(path.parent.iterdir()), path.read_text()) == ([path], TEXT)


@pytest.mark.parametrize(("width", "digits"), [(11, 8), (0, 9)])
def test_each_line_of_a_map_is_as_printf_writes_it(width, digits):
    rng = np.random.default_rng(0)
    tens = np.float32(10.0 ** np.arange(-6, 11) / 2)
    ties = rng.integers(1 << 24, size=9000) / 2.0 ** rng.integers(1, 12, 9000)
    F = np.float32([*tens, *np.nextafter(tens, 0), *ties, *10 ** rng.uniform(-6, 10, 9000), *-ties[:9]])
    _, *pieces = map_text([], Axis(START, 0, 1), Axis(7, 0, 10**6), F[None], width=width, digits=digits)
    expected = [
        f"  {START:10} {7 + n * 10**6:10} {2 * x:< {width}.{digits}g}" for n, x in enumerate(F.tolist())
    ]
    assert b"".join(pieces).decode().splitlines() == expected


def test_plots(cli, path, tmp_path):
    pytest.importorskip("matplotlib")
    named = path.rename(tmp_path / r"$\nonsense{$.dat")
    assert cli("fstat", named, "--plot", tmp_path / "map.png").returncode == 0
    assert (tmp_path / "map.png").read_bytes().startswith(b"\x89PNG")
    transient_map(ATOMS, "none").plot(tmp_path / "cell.svg")
    assert b"none window" in (tmp_path / "cell.svg").read_bytes()


def test_a_map_in_a_subclass_of_array_is_saved_like_any_other(tmp_path):
    plain = transient_map(ATOMS)
    plain.save(tmp_path / "plain.dat")
    transient_map(ATOMS, out=np.empty_like(plain.F).view(np.matrix)).save(tmp_path / "matrix.dat")
    assert (tmp_path / "matrix.dat").read_text() == (tmp_path / "plain.dat").read_text()


def test_what_a_plot_or_a_file_lacks_is_named(tmp_path, monkeypatch):
    with pytest.raises(tn.InputError, match="keep_map=True"):
        transient_map(ATOMS, keep_map=False).save(tmp_path / "map.dat")
    for write in (transient_map(ATOMS).save, transient_map(ATOMS).plot):
        with pytest.raises(tn.InputError, match=f"{write.__name__}: expected a path, not BytesIO"):
            write(io.BytesIO())
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(tn.InputError, match=r"tenure\[plot\]"):
        transient_map(ATOMS).plot(tmp_path / "map.png")


def test_the_example_finds_its_signal(capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["transient_signal.py"])
    runpy.run_path(str(Path(__file__).parents[2] / "examples/transient_signal.py"), run_name="__main__")
    output = capsys.readouterr().out
    injected, found = np.array(re.findall(r"day (\S+), for (\S+) days", output), float)
    assert output.startswith("template 13 ")
    assert found == pytest.approx(injected, abs=0.5)
