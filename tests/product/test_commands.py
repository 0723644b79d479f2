"""No command loses a file, and each reports a stream that it cannot write."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import tenure as tn

PLAIN = "id,lower,upper,size\na,0,2,64\nb,1,3,8\n"
PLANNED = "id,lower,upper,size,offset\na,0,2,64,0\nb,1,3,8,64\n"
ATOMS = "".join(f"{1800 * i} 1 1 0 0.5 0.1 0.2 {i % 3}\n" for i in range(9))
MODEL = Path(__file__).parent / "released/0a16047/planned.tflite"
WRITERS = [
    "plan in.csv -o out.csv",
    "plan in.csv -o out.json",
    "plan in.csv -o new.json --report out.html",
    "plan in.tflite -o out.tflite",
    "plan in.tflite -o new.tflite --header out.h",
    "shrink in.tflite -o out.tflite",
    "shrink in.tflite -o new.tflite --report out.html",
    "fstat in.dat -o out.dat",
    "fstat in.dat -o new.dat --plot out.png",
]


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "tflite_micro", None)  # Starting the runtime takes seconds.
    Path("in.csv").write_text(PLAIN)
    Path("plan.csv").write_text(PLANNED)
    Path("in.dat").write_text(ATOMS)
    Path("in.tflite").write_bytes(MODEL.read_bytes())


def contents():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


def shell(line):
    script = f'tenure() {{ "$0" -m tenure "$@"; }}; set -o pipefail; {line}'
    return subprocess.run(["bash", "-c", script, sys.executable], capture_output=True, text=True)


@pytest.mark.parametrize(
    ("text", "lost"),
    [
        ("# measured on rev B\n" + PLAIN, "the text above its header"),
        (PLAIN + "# to do\n", "the comment on line 4"),
        ("id,lower,upper,size,notes\na,0,2,64,from the DMA engine\n", "column 5"),
        ("id,name,lower,upper,size\n1,input,0,2,64\n", "column 2"),
        ("id,lower,upper,size,gaps\na,0,5,64,1-2@0:8\n", "the partial gap on line 2"),
        ("id,lower,upper,size,plan_alignment\na,0,5,64,16\n", "its plan_alignment"),
        ("id,lower,upper,size,pin,offset\na,0,2,64,8,8\nb,0,2,8,,0\n", "which blocks are pinned"),
    ],
)
def test_a_table_is_not_overwritten_if_it_holds_more_than_a_plan(cli, text, lost):
    Path("in.csv").write_text(text)
    done = cli("plan", "in.csv", "-o", Path("in.csv").absolute())
    assert (done.returncode, Path("in.csv").read_text()) == (2, text)
    assert f"would lose {lost}" in done.stderr


@pytest.mark.parametrize("text", [PLAIN, "sep=;\n\n" + PLAIN.replace(",", ";").replace("\n", ";\r\n")])
def test_a_plain_table_may_be_overwritten_by_its_plan(cli, text):
    Path("in.csv").write_text(text)
    assert cli("plan", "in.csv", "-o", "in.csv").returncode == 0
    assert Path("in.csv").read_text() == PLANNED
    assert cli("plan", "in.csv", "-o", "in.csv").returncode == 0
    assert tn.Plan.load("in.csv").offsets == {"a": 0, "b": 64}


@pytest.mark.parametrize("command", ["plan in.csv -o in.csv", "plan - -o in.csv < in.csv"])
def test_a_plan_whose_offsets_were_cleared_keeps_its_pins(command):
    Path("in.csv").write_text("id,lower,upper,size,pin,offset\na,0,2,64,128,\nb,0,2,128,,\n")
    assert shell(f"tenure {command}").returncode == 0
    assert Path("in.csv").read_text() == "id,lower,upper,size,pin,offset\na,0,2,64,128,128\nb,0,2,128,,0\n"


def test_a_table_on_standard_input_is_not_overwritten_if_it_holds_more_than_a_plan():
    Path("in.csv").write_text(PLAIN + "# to do\n")
    before = contents()
    done = shell("tenure plan - -o in.csv < in.csv")
    assert (done.returncode, contents()) == (2, before)
    assert "would lose the comment" in done.stderr


def test_a_pin_that_its_offset_contradicts_is_refused(cli):
    Path("in.csv").write_text("id,lower,upper,size,pin,offset\na,0,2,64,128,0\n")
    done = cli("plan", "in.csv")
    assert done.returncode == 2
    assert "line 2: pin 128 and offset 0" in done.stderr


def test_a_model_may_be_overwritten_by_plan_but_not_by_shrink(cli):
    assert cli("plan", "in.tflite", "-o", "in.tflite").returncode == 0
    done = cli("shrink", "in.tflite", "-o", "in.tflite")
    assert done.returncode == 2
    assert "this is the input" in done.stderr


@pytest.mark.parametrize("link", [os.link, os.symlink])
@pytest.mark.parametrize(
    "command", [line for line in WRITERS if not line.startswith("plan in.tflite -o out")]
)
def test_a_link_to_the_input_is_the_input(cli, command, link):
    Path("in.csv").write_text("# A remark\n" + PLAIN)
    _, source, *_, target = command.split()
    link(source, target)
    before = contents()
    done = cli(*command.split())
    assert (done.returncode, contents()) == (2, before)
    assert "input" in done.stderr


@pytest.mark.parametrize("command", WRITERS)
def test_a_write_protected_output_stops_the_command_before_it_writes(cli, command, monkeypatch):
    target = Path(command.split()[-1])
    target.write_text("approved")
    target.chmod(0o444)
    if os.access(target, os.W_OK):  # Root may write to anything, so the refusal is simulated.
        real = os.open

        def refusing(path, flags, *rest):
            if Path(path).name == target.name and flags & os.O_WRONLY:
                raise PermissionError(13, "Permission denied")
            return real(path, flags, *rest)

        monkeypatch.setattr(os, "open", refusing)
    before = contents()
    done = cli(*command.split())
    assert (done.returncode, done.stderr) == (2, f"tenure: {target}: cannot write: Permission denied\n")
    with pytest.raises(tn.InputError, match="Permission denied"):
        tn.plan_tflite("in.tflite", target)
    assert contents() == before


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize(
    "command",
    [
        "plan in.csv",
        "plan in.csv -o -",
        "shrink in.tflite",
        "verify plan.csv",
        "fstat in.dat",
        "devices",
        "-h",
    ],
)
def test_a_full_standard_output_is_one_line_and_status_2(command):
    done = shell(f"tenure {command} > /dev/full")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "cannot write: No space left on device" in done.stderr


def test_a_closed_pipe_is_not_mistaken_for_a_misfit():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([sys.executable, "-m", "tenure", "plan", "in.csv"], stdout=writer, stderr=writer)
    os.close(writer)
    assert done.returncode == 2


def test_a_dash_is_a_standard_stream():
    done = shell("cat in.csv | tenure plan - -o - | tee copy.csv | tenure verify - --json")
    assert (done.returncode, json.loads(done.stdout)["size"]) == (0, 72)
    assert Path("copy.csv").read_text() == PLANNED
    assert "lower bound" in done.stderr
    assert shell("tenure plan in.csv -o - --json | tee copy.json | tenure verify -").returncode == 0
    assert tn.Plan.load("copy.json") == tn.Plan.load("copy.csv")
    assert not Path("-").exists()


def test_a_map_is_appended_to_standard_output(cli):
    assert cli("fstat", "in.dat", "-o", "./-").returncode == 0
    done = shell("tenure fstat - -o - < in.dat > log; tenure fstat in.dat -o /dev/stdout >> log")
    assert Path("log").read_text() == 2 * Path("-").read_text()
    assert done.stderr.count("best window") == 2
