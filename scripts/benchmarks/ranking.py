"""Average precision of `check` against the peer, on every noisy set of the folder."""

import sys
from functools import partial
from statistics import fmean

from benchmarks.common import LABELSIFT, Data, Timed, average_precision, header, line, timed
from labelsift.base.cleaning import reader_hash

MINILM = "Xenova/all-MiniLM-L6-v2"
ENCODERS = {
    "finetune": "sentence-transformers/all-MiniLM-L6-v2",
    "e5": "intfloat/e5-small-v2",
    "multilingual": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
}


def peer(path: object) -> Timed:
    return timed(sys.executable, "-m", "benchmarks.peer", path)


def check(path: object, *flags: object) -> Timed:
    return timed(*LABELSIFT, "check", path, "-n", 0, "--format", "jsonl", *flags)


def _finetuned(model: str, path: object) -> Timed:
    return check(path, "--finetune", model)


def precision_of(rows: list[dict], result: Timed) -> float:
    """`check` shows copies once, so each row takes the score of the one that stands for it."""
    scores = {row["id"]: row["score"] for row in result.rows()}
    keys = {row["id"]: (reader_hash(row["text"], row.get("text_pair"), 0), row["label"]) for row in rows}
    shown = {keys[id_]: score for id_, score in scores.items()}
    copies = {id_: shown.get(key) for id_, key in keys.items()}
    return average_precision(rows, copies | scores)


def run(data: Data, parts: list[str]) -> None:
    """`parts` may name sets, and columns."""
    columns = {"default": check, "embed": lambda path: check(path, "--embed", MINILM), "peer": peer}
    slow = {name: partial(_finetuned, model) for name, model in ENCODERS.items()}
    columns = {name: work for name, work in (columns | slow).items() if name in parts} or columns
    header("Set", *columns)
    table = []
    for name in [part for part in parts if part not in columns] or data.noisy():
        rows = data.rows(name)
        table.append([precision_of(rows, work(data.write(name, rows))) for work in columns.values()])
        line(name, *table[-1])
    line("mean", *map(fmean, zip(*table, strict=True)))
