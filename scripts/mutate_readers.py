"""Damage a sample of each format, tool and service at random, and check what the readers make of it.

    python scripts/mutate_readers.py [ROUNDS] [FIRST_SEED]

Any bytes give rows or a LabelsiftError, each record has a result, and a damaged line spoils no other.
"""

import bz2
import gzip
import io
import json
import logging
import random
import re
import sys
import zipfile
from pathlib import Path

import zstandard
from openpyxl import Workbook

TESTS = Path(__file__).parent.parent / "tests"
sys.path.append(str(TESTS))

from exports import EXPORTS  # noqa: E402
from labelsift.base.errors import BadRecordError, LabelsiftError  # noqa: E402
from labelsift.stream.decoder import DecodedPost  # noqa: E402
from labelsift.stream.options import ReadOptions  # noqa: E402
from labelsift.stream.reading import Reading  # noqa: E402
from payloads import as_v2, frame, skeet, sse, status, tweet  # noqa: E402
from support import jsonl  # noqa: E402

ROWS = [{"id": number, "text": f"text é {number}", "label": "ab"[number % 2]} for number in range(6)]
TOKENS = [
    *(bytes([byte]) for byte in b"\"'\\,;\t|\r\n\0{}[]:<>&#-\xff\xc3"),
    b"null", b"NaN", b"1e999", b"9" * 400, b"9" * 5_000, b"\\ud83d", b"<![x[", b"[" * 2_000, b"_xD800_", b"*a",
]  # fmt: skip
VALUES = [
    None, True, -1, 1.5, 10**400, float("inf"), "", " ", "\ud83d", "<![x[", "{", "[{}]", "x" * 600, [], [None], [[1]],
    [{}], {}, {"": None}, {"$date": 10**30}, {"$oid": 1},
]  # fmt: skip


def _workbook():
    book = Workbook()
    for row in [list(ROWS[0]), *(list(row.values()) for row in ROWS)]:
        book.active.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def _table(separator):
    return "".join(separator.join(map(str, row)) + "\n" for row in [ROWS[0], *(row.values() for row in ROWS)])


def samples():
    """By name: a file's bytes, and how to read them."""
    entities = {"hashtags": [{"text": "b", "indices": [2, 4]}]}
    x_post = {"id": "2", "text": "a #b", "edit_history_tweet_ids": ["1", "2"], "author_id": "9", "lang": "en"}
    facets = [{"index": {"byteStart": 0, "byteEnd": 2}}]
    plain = EXPORTS | {
        "lines of JSON": jsonl(ROWS),
        "lines of CSV": _table(","),
        "lines of TSV": _table("\t"),
        "lines of fastText": "".join(f"__label__{row['label']} {row['text']}\n" for row in ROWS),
        "lines of Twitter": jsonl(
            [*(tweet(n, "a #b", entities=entities) for n in range(4)), {"delete": {"status": {"id": 1}}}]
        ),
        "lines of X": jsonl([{"data": x_post}, {"data": [x_post], "includes": {"tweets": [x_post]}}, x_post]),
        "lines of Bluesky": jsonl([skeet(1, facets=facets), as_v2(skeet(2), 2), skeet(3, operation="delete")]),
        "lines of Mastodon": jsonl([status(1), frame("update", status(2)), frame("delete", "1")]),
        "events": sse("update", status(1)) + ":thump\n" + sse("delete", "1"),
        "array": json.dumps(ROWS, indent=1),
        "Rasa Markdown": "## intent:a\n- one [b](c)\n- two\n",
        "xlsx": _workbook(),
        "gzip": gzip.compress(jsonl(ROWS).encode(), mtime=0),
        "bz2": bz2.compress(_table(",").encode()),
        "zstd": zstandard.compress(jsonl(ROWS).encode()),
    }
    plain |= {path.name: path.read_bytes() for path in sorted((TESTS / "stream" / "cases").glob("*.*"))}
    options = {
        "headerless.csv": ReadOptions(("3",), "1", no_header=True),
        "spill_columns.csv": ReadOptions(("v2",), "v1"),
        "one_hot.csv": ReadOptions(label=("billing", "delivery", "other")),
        "keyed_by_id.json": ReadOptions(label="hard_label"),
        "splits_pairs.json": ReadOptions(("1",), "2"),
        "label_first.label": ReadOptions(input_format="label-first"),
        "split_text.txt": ReadOptions(input_format="lines", unlabelled=True),
    }
    return {
        name: (data if isinstance(data, bytes) else data.encode(), options.get(name, ReadOptions()))
        for name, data in plain.items()
    }


def _with_other_bytes(data, rng):
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(data) + 1) if rng.random() < 0.8 else rng.randrange(min(len(data), 30) + 1)
        new = rng.choice([rng.choice(TOKENS), rng.choice(TOKENS), rng.randbytes(1), b"", data[at : at + 20]])
        data = data[:at] + new + data[at + rng.choice([0, 0, 1, 1, 5, 40, len(data) * (rng.random() < 0.3)]) :]
    return data


def _with_other_value(value, rng):
    """The JSON stays whole, so the damage gets as far as a decoder."""
    if not value or not isinstance(value, dict | list) or rng.random() < 0.1:
        return rng.choice(VALUES)
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if rng.random() < 0.2:
        del value[key]
    else:
        value[key] = _with_other_value(value[key], rng)
    return value


def damaged(data, rng):
    if data.startswith(b"PK") and rng.random() < 0.7:
        with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(file := io.BytesIO(), "w") as new:
            chosen = rng.choice([*old.namelist(), *["xl/worksheets/sheet1.xml"] * 5])
            for name in old.namelist():
                new.writestr(name, _with_other_bytes(old.read(name), rng) if name == chosen else old.read(name))
        return file.getvalue()
    lines = data.splitlines(keepends=True)
    if rng.random() < 0.5:
        for parts in ([data], lines):
            at = rng.randrange(len(parts))
            try:
                parts[at] = json.dumps(_with_other_value(json.loads(parts[at]), rng)).encode() + b"\n"
            except ValueError:
                continue
            return b"".join(parts)
    return _with_other_bytes(data, rng)


def results(data, options):
    """Each result after its line, having checked that every record has one. None if the file is refused."""
    reading, numbers = Reading("sample", options, quiet=True, blocks=lambda _: iter([data] * bool(data))), []

    def counted():
        for number, record in reading.records():
            numbers.append(number)
            yield number, record

    try:
        found = list(reading.decoder.decode(counted()))
    except LabelsiftError as error:
        assert "\n" not in str(error), f"the message has several lines: {error}"
        return None
    assert {number for number, _ in found} == set(numbers) and len(found) >= len(numbers), "a record has no result"
    for _, item in found:
        if isinstance(item, DecodedPost):
            assert all(isinstance(cell, str) for cell in (item.id, item.arrival.text, item.arrival.clean)), item
            assert all(isinstance(cell, str | None) for cell in (*item.row[6:9], item.arrival.annotator)), item
            assert all(isinstance(cell, float | int | None) for cell in (item.arrival.time, item.arrival.edited)), item
    return found


def _check_one_line(data, options, rng):
    """Damage within a line below the first gives that line a result, and leaves the others' as they were."""
    lines = data.splitlines(keepends=True)
    at = rng.randrange(1, len(lines))
    lines[at] = b"x" * (rng.random() < 0.1) + damaged(lines[at], rng).replace(b"\n", b"").replace(b"\r", b"") + b"\n"
    if (after := results(b"".join(lines), options)) is None:
        return

    def others(found):
        kept = [(number, item) for number, item in found if number != at + 1]
        return [
            (n, item.row[2:8] if isinstance(item, DecodedPost) else isinstance(item, BadRecordError))
            for n, item in kept
        ]

    assert others(after) == others(results(data, options)), f"{lines[at]!r} spoilt another line"
    # Blank rows and the bare numbers that frame a stream are no records.
    assert at + 1 in dict(after) or not re.search(b"[a-z]", lines[at]), lines[at]


def trial(name, data, options, seed):
    rng = random.Random(f"{name} {seed}")
    try:
        results(damaged(data, rng), options)
        if name.startswith("lines of"):
            _check_one_line(data, options, rng)
    except Exception as error:
        error.add_note(f"sample {name!r}, seed {seed}")
        raise


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    rounds, first = (int(word) for word in [*sys.argv[1:], *["1000", "0"][len(sys.argv) - 1 :]])
    every = samples()
    for seed in range(first, first + rounds):
        for name, (data, options) in every.items():
            trial(name, data, options, seed)
    print(f"{rounds * len(every):,} damaged files of {len(every)} kinds gave rows or a clear error")
