"""Average precision and time of `check` against both peers, on every noisy set of the folder."""

import sys
from statistics import fmean

from benchmarks.common import LABELSIFT, Data, Timed, average_precision, header, line, timed
from labelsift.stream.cleaning import clean_text

MINILM = "Xenova/all-MiniLM-L6-v2"


def peer(path: object, *model: str) -> Timed:
    return timed(sys.executable, "-m", "benchmarks.peer", path, *model)


def check(path: object, *flags: object) -> Timed:
    return timed(*LABELSIFT, "check", path, "-n", 0, "--format", "jsonl", *flags)


def precision_of(rows: list[dict], result: Timed) -> float:
    """`check` shows copies once, so each row takes the score of the one that stands for it."""
    scores = {row["id"]: row["score"] for row in result.rows()}
    shown = {(clean_text(row["text"]), row["label"]): scores[row["id"]] for row in rows if row["id"] in scores}
    copies = {row["id"]: shown.get((clean_text(row["text"]), row["label"])) for row in rows}
    return average_precision(rows, copies | scores)


def run(data: Data, names: list[str]) -> None:
    header("Set", "labelsift", "with `--embed`", "TF-IDF peer", "MiniLM peer", "Seconds", "TF-IDF peer's seconds")
    table = []
    for name in names or data.noisy():
        rows = data.rows(name)
        path = data.write(name, rows)
        results = [check(path), check(path, "--embed", MINILM), peer(path), peer(path, MINILM)]
        table.append([precision_of(rows, result) for result in results])
        line(name, *table[-1], f"{results[0].seconds:.1f}", f"{results[2].seconds:.1f}")
    line("mean", *map(fmean, zip(*table, strict=True)), "", "")
