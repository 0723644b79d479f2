"""Saving and loading plans. The files in saved/ are of version 1, and must open in every release."""

import csv
import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from random import Random

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import tenure as tn
from tenure import Block
from tenure.planning.result import checked_plan
from tests import fuzzing

SAVED = Path(__file__).parent / "saved"
PLAN = checked_plan(
    (
        Block("input", 0, 2, 100, offset=0),
        Block("hidden, 1", 1, 8, 256, alignment=64, gaps=[(3, 5)]),
        Block("=view", 5, 9, 16, alias_of="hidden, 1", alias_offset=4),
        Block("scratch", 3, 5, 300),
        Block("empty", 0, 9, 0),
    ),
    {"input": 0, "hidden, 1": 128, "=view": 132, "scratch": 0, "empty": 0},
    alignment=4,
)
each_format = pytest.mark.parametrize("name", ["version1.json", "version1.csv"])


@each_format
def test_version_1_loads_and_is_still_what_is_written(tmp_path, name):
    assert tn.Plan.load(SAVED / name) == PLAN
    PLAN.save(tmp_path / name)
    assert (tmp_path / name).read_text() == (SAVED / name).read_text()


@each_format
def test_no_blocks(tmp_path, name):
    tn.plan([]).save(tmp_path / name)
    assert tn.Plan.load(tmp_path / name) == tn.plan([])


@settings(max_examples=60)
@given(st.lists(st.text("'=+-@ \t\r\n\",;#a0é\0\u2028", min_size=1, max_size=4), unique=True))
@example(["=1+1", "'=1+1", "'", " =A1", "id", "1,024", "-5"])
def test_any_id_reads_back_and_none_is_a_formula(tmp_path_factory, ids):
    path = tmp_path_factory.getbasetemp() / "ids.csv"
    plan = tn.plan([Block(id, 0, 1, 1, alias_of=ids[0] if k else None) for k, id in enumerate(ids)])
    plan.save(path)
    assert tn.Plan.load(path) == plan
    with path.open(newline="", encoding="utf-8") as file:
        assert not [
            cell for row in csv.reader(file) for cell in row if cell.lstrip().startswith(tuple("=+-@"))
        ]


@pytest.mark.parametrize("id", ["\ud800", "x" * 200_000], ids=["surrogate", "long"])
def test_what_csv_cannot_hold_is_refused_and_json_holds(tmp_path, id):
    plan = tn.plan([Block(id, 0, 1, 1)])
    with pytest.raises(tn.InputError, match=r"save as \.json"):
        plan.save(tmp_path / "plan.csv")
    assert not list(tmp_path.iterdir())
    plan.save(tmp_path / "plan.json")
    assert tn.Plan.load(tmp_path / "plan.json") == plan


def test_the_offsets_of_a_saved_plan_are_pins_on_input():
    assert tn.plan(tn.read_blocks(SAVED / "version1.csv")).offsets == PLAN.offsets


def edited(tmp_path, **changes):
    path = tmp_path / "edited.json"
    path.write_text(json.dumps(json.loads((SAVED / "version1.json").read_text()) | changes))
    return path


def test_no_stored_figure_is_trusted(tmp_path):
    loaded = tn.Plan.load(edited(tmp_path, lower_bound=384, optimal=True))
    assert (loaded.size, loaded.lower_bound, loaded.optimal) == (384, 356, False)
    with pytest.raises(tn.InvalidPlanError, match="its size is 383"):
        tn.Plan.load(edited(tmp_path, size=383))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": 2}, "version 2"),
        ({"format": "other"}, "not a saved plan"),
        ({"blocks": {}}, "must be a list"),
        ({"blocks": [{"id": "a"}]}, r"blocks\[0\]"),
        ({"alignment": 0}, "alignment"),
    ],
)
def test_refuses_other_json(tmp_path, changes, message):
    with pytest.raises(tn.InputError, match=f"edited.json: .*{message}"):
        tn.Plan.load(edited(tmp_path, **changes))


def test_a_corrupt_plan_is_not_saved(tmp_path):
    with pytest.raises(tn.InvalidPlanError):
        replace(PLAN, offsets=PLAN.offsets | {"hidden, 1": 64, "=view": 68}).save(tmp_path / "plan.json")
    assert not list(tmp_path.iterdir())


@each_format
@fuzzing.rounds(600, 15_000)
def test_any_bytes_give_a_result_or_a_clear_error(tmp_path, name, rounds):
    pieces = [bytes([byte]) for byte in b'0179-.,;e"\n\r\0\xff[]{}: ']
    pieces += [b"", b"null", b"true", b"1e999", b"9" * 19, b"9" * 5000, b"[" * 5000, b"\xff\xfe", b"input"]
    random, path, loaded = Random(name), tmp_path / name, 0
    for _ in range(rounds):
        content = bytearray((SAVED / name).read_bytes())
        for _ in range(random.randint(1, 3)):
            start = random.randrange(len(content))
            content[start : start + random.choice([0, 1, 1, 3, 20])] = random.choice(pieces)
        path.write_bytes(content)
        try:
            plan = tn.Plan.load(path)
        except (tn.InputError, tn.InvalidPlanError) as error:
            assert str(error).startswith(str(path))
        else:
            tn.verify(plan)
            loaded += 1
        with suppress(tn.InputError):
            tn.plan(tn.read_blocks(path), effort=1e-4)
    assert loaded > rounds / 200
