"""Files as people save them give the same examples as clean ones, or a message that names the cause."""

import bz2
import csv
import gzip
import io
import json

import pyarrow
import pyarrow.parquet
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from labelsift.stream.formats.files import read_records
from labelsift.stream.options import ReadOptions
from labelsift.stream.shape import Shape
from support import jsonl

ROWS = [
    {"id": "1", "text": 'Grüße, "all"; bye', "label": "a"},
    {"id": "2", "text": "two\nlines | 12:30", "label": "b"},
    {"id": "3", "text": "plain", "label": "a"},
]


def delimited(delimiter=",", header=("id", "text", "label"), rows=ROWS, **dialect):
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter, **dialect).writerows([header, *(row.values() for row in rows)])
    return file.getvalue()


def workbook(*sheets):
    book = Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def parquet(columns, metadata=None):
    pyarrow.parquet.write_table(pyarrow.table(columns, metadata=metadata), file := io.BytesIO())
    return file.getvalue()


SHEET = [["ID", "Text", "Label"], *([int(row["id"]), row["text"], row["label"]] for row in ROWS)]
FORMS = {
    "jsonl": jsonl(ROWS),
    "jsonl with a mark, CRLF and blanks": "\ufeff" + jsonl(ROWS).replace("\n", "\r\n\r\n"),
    "array": json.dumps(ROWS),
    "indented array": json.dumps(ROWS, indent=2, ensure_ascii=False),
    "indented objects": "\n".join(json.dumps(row, indent=1) for row in ROWS),
    "wrapped": json.dumps({"version": 1, "data": ROWS}, indent=2),
    "csv": delimited(),
    "semicolons and a mark": "\ufeff" + delimited(";"),
    "sep line": "sep=;\r\n" + delimited(";"),
    "tabs": delimited("\t"),
    "pipes": delimited("|"),
    "old Mac": delimited(lineterminator="\r", quoting=csv.QUOTE_ALL),
    "titles": "Export, all, of, it\n\nText,,\n,,\n" + delimited() + ",,\n\n",
    "bracketed title": "[Confidential] tickets\n" + delimited(),
    "capitals and spaces": delimited(
        header=(" ID", "Text ", "CATEGORY"), rows=[r | {"label": f" {r['label']}\xa0"} for r in ROWS]
    ),
    "header again": delimited(rows=ROWS[:1]) + delimited(rows=ROWS[1:]),
    "gzip": gzip.compress(jsonl(ROWS[:1]).encode()) + gzip.compress(jsonl(ROWS[1:]).encode()),
    "bz2": bz2.compress(delimited().encode()),
    "zstd": zstandard.compress(jsonl(ROWS[:1]).encode()) + zstandard.compress(jsonl(ROWS[1:]).encode()),
    "xlsx": workbook([["Notes"]], [["A title"], [], *SHEET]),
    "parquet": parquet({name: [row[name] for row in ROWS] for name in ROWS[0]}),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_examples(sh, form):
    assert "rejected" not in sh.ingest(FORMS[form])
    assert [{name: row[name] for name in ROWS[0]} for row in sh.rows("export")] == ROWS


cells = st.text('ab ,;"\n\t|é', min_size=1).map(lambda text: f"x{text}")


@given(
    st.lists(cells, min_size=1, max_size=5), st.sampled_from(",;|"), st.sampled_from([None, 0, 2]), st.integers(1, 9)
)
def test_readers_invert_writers_wherever_the_blocks_end(texts, delimiter, indent, size):
    rows = [{"id": str(number), "text": text, "label": "a"} for number, text in enumerate(texts)]
    for content in (delimited(delimiter, rows=rows), json.dumps(rows, indent=indent, ensure_ascii=False), jsonl(rows)):
        data = content.encode()
        blocks = (data[start : start + size] for start in range(0, len(data), size))
        assert [record for _, record in read_records(blocks, Shape("input"), ReadOptions())] == rows


def test_a_row_of_totals_is_no_example(sh):
    assert "line 6, rejected: it has neither a text nor a label" in sh.ingest(delimited() + "Total,,\n")
    assert list(sh.exported()) == ["1", "2", "3"]


def test_hugging_face_class_numbers_become_names(sh):
    features = {"info": {"features": {"label": {"names": ["neg", "pos"], "_type": "ClassLabel"}}}}
    sh.ingest(parquet({"text": ["a", "b", "c"], "label": [1, 0, -1]}, {"huggingface": json.dumps(features)}))
    assert list(sh.exported().values()) == ["pos", "neg", None]


def test_fasttext_labels_stand_anywhere(sh):
    assert "1 of them for having several" in sh.ingest(
        "__label__a one\ntwo __label__b 2\n__label__a __label__b three\n"
    )
    assert [(row["text"], row["label"]) for row in sh.rows("export")] == [("one", "a"), ("two 2", "b"), ("three", None)]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_is_named_and_then_read(sh, encoding):
    path = sh.file(delimited().encode(encoding))
    assert "--encoding" in sh.fails("ingest", path)
    sh("ingest", path, "--encoding", encoding)
    assert sh.exported("text")["1"] == ROWS[0]["text"]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("subject,queue\nhi,a\n", ["--text", "'subject', 'queue'"]),
        ("text,queue\nhi,a\n", ["--label", "'text', 'queue'"]),
        ("text,label,label\nhi,a,b\n", ["2 columns named 'label'"]),
        (workbook(SHEET, SHEET), ["--sheet Sheet1", "--sheet Sheet2"]),
        (b"PK\x03\x04 not a workbook", ["not an Excel workbook"]),
        (b"PAR1 cut", ["not a whole Parquet file"]),
        ('{"text": "cut\n', ["no record could be used"]),
    ],
    ids=lambda value: str(value)[:20] if isinstance(value, list) else "",
)
def test_what_cannot_be_read_names_the_cure(sh, content, words):
    message = sh.fails("ingest", sh.file(content))
    assert all(word in message for word in words), message


GOOD = '{"id": 1, "text": "a", "label": "x"}', '{"id": 3, "text": "c", "label": "x"}'


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (f'{GOOD[0]}\n{{"id": 2, "te\n{GOOD[1]}', "broken or cut-off"),
        (f'[{GOOD[0]},\n{{"id": 2, oops}},\n{GOOD[1]}]', "broken or cut-off"),
        (f'{GOOD[0]}\n{{"text": "\xe3\x81\n{GOOD[1]}'.encode("latin-1"), "middle of a character"),
        (f"{GOOD[0]}\n{'[' * 100_000}\n{GOOD[1]}", "nested more than 100"),
        (f'{GOOD[0]}\n{{"text": "b", "x": {"[" * 150}{"]" * 150}}}\n{GOOD[1]}', "nested more than 100"),
        (f'{GOOD[0]}\n{{"text": "{"b" * 1_000_001}"}}\n{GOOD[1]}', "longer than 1,000,000"),
        (f"{GOOD[0]}\n{'b' * 17_000_000}\n{GOOD[1]}", "longer than 16,000,000"),
        (f'{GOOD[0]}\n{{"id": 2, "label": "x"}}\n{GOOD[1]}', "no field 'text'"),
        (f'{GOOD[0]}\n"text"\n{GOOD[1]}', "not a JSON object"),
        ('id,text,label\n2,"open,x\n1,a,x\n3,"c",x\n', "quote is left open"),
        ("id,text,label\n2,b, and more,x\n1,a,x\n3,c,x\n", "4 cells where the header has 3"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) and len(value) < 40 else "",
)
def test_one_bad_record_is_named_and_stops_no_other(sh, content, reason):
    notes = sh.ingest(content)
    assert "line 2, rejected" in notes
    assert reason in notes
    assert sh.exported("text") == {"1": "a", "3": "c"}


def test_quotes_in_an_unquoted_tsv_are_text(sh):
    sh.ingest('label\ttext\na\t"Hi" she said\nb\t"open\na\tshut"\n')
    assert list(sh.exported("text").values()) == ['"Hi" she said', '"open', 'shut"']


@pytest.mark.parametrize("compress", [gzip.compress, zstandard.compress])
def test_a_cut_archive_fails_and_keeps_what_was_whole(sh, compress):
    data = compress(jsonl({"id": i, "text": f"text {i * 7919 % 10007}", "label": "a"} for i in range(20_000)).encode())
    assert "cut off or damaged" in sh.fails("ingest", sh.file(data[: len(data) // 2]))
    assert 1_000 < sh.count() < 20_000


@pytest.mark.parametrize("blank", ["", "  ", "\t"])
def test_blank_lines_of_a_tsv_are_no_rejections(sh, blank):
    assert (
        sh("ingest", sh.file(f"text\tlabel\na\tx\n{blank}\nb\ty\n{blank}\n\n", "rows.tsv")).stderr.count("reject") == 0
    )
    assert sh.count() == 2


def test_a_text_column_that_is_empty_is_asked_about(sh):
    path = sh.file("text,label\n" + ",a\n,b\n" * 5, "rows.csv")
    assert "`--text text`" in sh.fails("ingest", path)
    assert "10 stored" in sh("ingest", path, "--text", "text").stderr
