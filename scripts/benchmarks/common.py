"""Data sets, timed processes and tables."""

import gzip
import json
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import psutil

from labelsift import Dataset
from labelsift.models.vw_processes import processes_kept

SEVEN = ("hausa_crowd", "hausa_rules", "news_crowd", "portuguese_crowd", "trec_rules", "tweets_en", "tweets_lang")
MEANING = ("bias_crowd", "bias_llm", "banking_llm", "aspects_pairs", "issues_bug")
LABELSIFT = [sys.executable, "-m", "labelsift"]


@dataclass(frozen=True)
class Data:
    folder: Path
    work: Path

    def rows(self, name: str) -> list[dict]:
        with gzip.open(self.folder / f"{name}.jsonl.gz") as file:
            return [json.loads(line) for line in file if line.strip()]

    def noisy(self) -> list[str]:
        return [
            name for name in (*SEVEN, "davidson_crowd", "offence_crowd") if (self.folder / f"{name}.jsonl.gz").exists()
        ]

    def write(self, name: str, rows: Iterable[dict]) -> Path:
        """A file for the product, without the answer key."""
        path = self.work / f"{name}.jsonl"
        with path.open("w") as file:
            file.writelines(json.dumps(row) + "\n" for row in without_gold(rows))
        return path


def recombined(rows: list[dict], count: int, start: int = 0, wrong: float = 0.0) -> Iterator[dict]:
    """New rows, each made of thirds of three texts of one class and a serial word, so all are distinct."""
    rng, by_class = random.Random(start), {}
    for row in rows:
        by_class.setdefault(row["gold"], []).append(row["text"].split())
    classes = sorted(by_class)
    for number in range(start, start + count):
        gold = rng.choice(rows)["gold"]
        a, b, c = rng.choices(by_class[gold], k=3)
        words = a[: len(a) // 3] + b[len(b) // 3 : 2 * len(b) // 3] + c[2 * len(c) // 3 :]
        label = rng.choice([other for other in classes if other != gold]) if rng.random() < wrong else gold
        yield {"id": f"{rng.getrandbits(60)}", "text": " ".join([*words, f"{number:x}"]), "label": label, "gold": gold}


@dataclass(frozen=True)
class Timed:
    seconds: float
    # The peak, in MB, of resident memory summed over the process and all its children, and its course.
    memory: float
    course: list[float]
    output: str
    notes: str
    # MB sent to the disk, temporary files included.
    written: float

    def rows(self) -> list[dict]:
        return [json.loads(line) for line in self.output.split("\n") if line]


def timed(*command: object, stdin: str = "") -> Timed:
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as errors:
        given.write(stdin.encode())
        given.seek(0)
        blocks = resource.getrusage(resource.RUSAGE_CHILDREN).ru_oublock
        started, course = time.perf_counter(), [0.0]
        process = psutil.Popen([str(word) for word in command], stdin=given, stdout=out, stderr=errors)
        look = started
        while process.poll() is None:
            if time.perf_counter() >= look:
                look = time.perf_counter() + 0.1
                with suppress(psutil.Error):
                    course.append(sum(p.memory_info().rss for p in [process, *process.children(True)]) / 1e6)
            time.sleep(0.005)
        seconds = time.perf_counter() - started
        out.seek(0)
        errors.seek(0)
        if process.returncode:
            raise subprocess.SubprocessError(f"{command} failed:\n{errors.read().decode()}")
        written = (resource.getrusage(resource.RUSAGE_CHILDREN).ru_oublock - blocks) * 512 / 1e6
        return Timed(seconds, max(course), course, out.read().decode(), errors.read().decode(), written)


def labelsift(store: object, *words: object, stdin: str = "") -> Timed:
    return timed(*LABELSIFT, "--store", store, *words, stdin=stdin)


def header(*names: str) -> None:
    print(f"\n| {' | '.join(names)} |\n|{'---|' * len(names)}", flush=True)


def line(*cells: object) -> None:
    print(f"| {' | '.join(f'{c:.3f}' if isinstance(c, float) else str(c) for c in cells)} |", flush=True)


def average_precision(rows: list[dict], scores: dict[str, float | None]) -> float:
    """Of finding the rows whose label is not their gold. A row without a score comes last."""
    from sklearn.metrics import average_precision_score

    ranked = [-1 if scores.get(row["id"]) is None else scores[row["id"]] for row in rows]
    return float(average_precision_score([row["label"] != row["gold"] for row in rows], ranked))


def exported(store: object, field: str) -> dict[str, object]:
    return {row["id"]: row[field] for row in labelsift(store, "export").rows()}


def without_gold(rows: Iterable[dict]) -> list[dict]:
    """Without what only a benchmark may know: the right label, and the language models' recorded answers."""
    return [{name: value for name, value in row.items() if name not in ("gold", "answers")} for row in rows]


def wrong_labels_removed(rows: list[dict], labels: dict[str, str]) -> float:
    """The share of the wrong labels that are gone, less those that are new."""
    return 1 - sum(labels[row["id"]] != row["gold"] for row in rows) / sum(row["label"] != row["gold"] for row in rows)


def column(dataset: Dataset, name: str) -> dict[str, object]:
    """One field of the export, by id."""
    return dict(dataset.to_frame()[["id", name]].to_numpy())


def _warm(work: Callable, item: object) -> object:
    with processes_kept():
        return work(item)


def two_at_once(work: Callable, items: Iterable) -> Iterator:
    """For work that is not timed."""
    with ProcessPoolExecutor(2) as pool:
        yield from pool.map(partial(_warm, work), items)
