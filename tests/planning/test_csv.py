"""Reading lifetimes, in every dialect and as spreadsheets save them."""

import pytest

import tenure as tn
from tenure import Block
from tenure.planning import block as block_module
from tenure.planning.formats import table

CLEAN = "id,lower,upper,size\ncafé,0,3,1024\nb,2,5,8\n"
BLOCKS = [Block("café", 0, 3, 1024), Block("b", 2, 5, 8)]


@pytest.fixture
def read(tmp_path):
    def read(content, encoding="utf-8"):
        path = tmp_path / "Blocks.CSV"
        path.write_bytes(content.encode(encoding))
        return tn.read_blocks(path)

    return read


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_encodings(read, encoding):
    assert read(CLEAN, encoding) == BLOCKS


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_needs_its_byte_order_mark(read, encoding):
    assert read("\ufeff" + CLEAN, encoding) == BLOCKS
    for text in CLEAN, CLEAN.replace("é", "e"):
        with pytest.raises(tn.InputError, match=r"ambiguous.*save the file as UTF-8"):
            read(text, encoding)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_encoding_may_show_only_at_the_end_of_a_long_file(read, encoding):
    assert read(CLEAN.replace("size\n", "size\n" + "# A remark\n" * 30_000), encoding) == BLOCKS


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r").rstrip(),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\n\n,,,\n"),
        CLEAN.replace("8\n", "8,\n"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        'Lifetimes, "draft\n\n' + CLEAN + "# the end, for now\n",
        '"ID", "Lower", "UPPER", "Size (bytes)"\n"café", "0", "3", "1024"\n"b", "2", "5", "8"\n',
        ',size,notes,upper,id,lower\n0,1024,"two\nlines",3,café,0\n1,8,,5,b,2\n',
        "buffer,begin,end,size,hint\ncafé,0,2,1024,-1\nb,2,4,8,16\n",
        "Buffer ID,start,upper,size\ncafé,0,3,1024\nb,2,5,8\n",
        "# pool_offset=0\r\nid,lower,upper,size,kind,offset\r\ncafé,0,3,1024,workspace,\r\nb,2,5,8,,\r\n",
    ],
)
def test_layouts(read, text):
    assert read(text) == BLOCKS


@pytest.mark.parametrize(
    "cell",
    ["1024.0", "1024,00", "1024.000", "+1024", "01024", "0x400", "1 024", "1'024", "1,024.0", "1.024E+03"],
)
def test_numbers(read, cell):
    assert read(f"id;lower;upper;size\na;0;1;{cell}")[0].size == 1024


def test_large_numbers_lose_no_digit(read):
    text = f'id,lower,upper,size\na,-5,"1,048,576",{2**60 + 1}.0'
    assert read(text) == [Block("a", -5, 1048576, 2**60 + 1)]


def test_optional_columns(read):
    text = "id,lower,upper,size,alignment,offset,gaps\n#1,0,9,8,4,16,1-2 3-4@0:2 5-7\n007,0,1,1,,,\n"
    assert read(text) == [
        Block("#1", 0, 9, 8, alignment=4, offset=16, gaps=[(1, 2), (5, 7)]),
        Block("007", 0, 1, 1),
    ]
    assert read("id,start,end,size,gaps\na,0,8,8,2-3") == [Block("a", 0, 9, 8, gaps=[(2, 4)])]


def test_a_header_alone_is_no_blocks(read):
    assert read("id,lower,upper,size") == []


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("b,0,1,1", "duplicate id 'b', which is also on line 3"),
        ("c,1,1,1", "empty"),
        ("c,2,1,1", "reversed"),
        ("c,0,1,-1", "size must be at least 0"),
        ("c,0,1,1.5", "fractional"),
        ('c,0,1,"1,024"', "ambiguous"),
        ("c,0,1,1,024", "ambiguous"),
        ("c,0,1,1.000", "ambiguous"),
        ("c,0,1,1.05E+06", "rounded"),
        ("c,0,1,4 KB", "not a number"),
        ("c,0,1,²", "not a number"),
        ("c,0,1," + "9" * 5000, "too long"),
        ("c,0,1", "size is blank"),
        (",0,1,1", "id"),
        ('c,0,1,"1\nd,0,1,1', "never closed"),
    ],
    ids=lambda value: value[:20],
)
def test_refuses_a_row_with_its_line(read, row, message):
    with pytest.raises(tn.InputError, match=f"Blocks.CSV: line 4: .*{message}"):
        read(CLEAN + row)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("a,0,1,1", "no header"),
        ("id,lower,upper,size (KB)\na,0,1,1", "line 1: the header has no column 'size'"),
        (CLEAN + "Total,2,8,1032", "'Total', is the sum of the others"),
        ("id,lower,upper,size,Size\n", "two columns named 'size'"),
        ("id,lower,upper,end,size\n", "both 'upper' and 'end'"),
        ("id,lower,upper,size,notes\na,0,1,16,384,\n", "line 2: .*ambiguous"),
        ("id,lower,upper,size,gaps\na,0,5,1,1:2", "line 2: gap '1:2'"),
        ("id,lower,upper,size,offset\na,0,5,4,0\nb,0,5,4,2", "clashing pins: blocks 'a' at 0 and 'b' at 2"),
        ("id,lower,upper,size,alias_of\na,0,5,4,b\nb,0,5,4,a", "alias cycle"),
    ],
)
def test_refuses_a_file(read, text, message):
    with pytest.raises(tn.InputError, match=f"Blocks.CSV: .*{message}"):
        read(text)


def test_too_many_rows_are_refused_before_any_is_read(read, monkeypatch):
    for module in (block_module, table):
        monkeypatch.setattr(module, "MAX_BLOCKS", 2)
    assert read(CLEAN + "\n" * 9) == BLOCKS
    with pytest.raises(tn.InputError, match="more than 2 blocks"):
        read(CLEAN.replace("1024", "bad") + "c,0,1,1\n")


def test_a_huge_file_is_refused(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(2**30 + 1)
    with pytest.raises(tn.InputError, match="1 GiB"):
        tn.read_blocks(tmp_path / "huge.csv")


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("missing.csv", {}, "missing.csv: cannot read"),
        ("blocks.xlsx", {}, "cannot read blocks from a .xlsx file"),
        ("blocks.csv", {"in_place": True}, "only to an .onnx model"),
    ],
)
def test_refuses_a_path(tmp_path, name, options, message):
    with pytest.raises(tn.InputError, match=message):
        tn.read_blocks(tmp_path / name, **options)


@pytest.mark.parametrize("numbers", ["0,2,1024", "0.0,2.0,1024.0", "0x0,0x2,0x400", "'0,+2,1 024"])
def test_an_id_that_starts_like_a_comment_is_kept_however_its_numbers_are_written(numbers, tmp_path):
    path = tmp_path / "blocks.csv"
    path.write_text(f"id,lower,upper,size\n# A remark, 2 of them\n#0,{numbers}\n")
    assert tn.read_blocks(path) == [tn.Block("#0", 0, 2, 1024)]
