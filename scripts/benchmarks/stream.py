"""Ingest rates, memory over a long stream, and the watcher's ranking and warnings."""

import json
import random
import re
from collections.abc import Iterator
from itertools import count, islice
from statistics import median

import mongod
from benchmarks.common import Data, average_precision, exported, header, labelsift, line
from benchmarks.speed import seconds


def tweets(data: Data) -> Iterator[dict]:
    """stream_2011 over and over, each time with other ids."""
    records = data.rows("stream_2011")
    for lap in count(1):

        def moved(item: dict, lap: int = lap) -> dict:
            return item | {"id": item["id"] + lap, "id_str": str(item["id"] + lap)}

        for record in records:
            if "delete" in record:
                yield {"delete": {"status": moved(record["delete"]["status"])}}
            else:
                yield moved(record) | {k: moved(record[k]) for k in ("retweeted_status",) if k in record}


def rates(data: Data, events: int = 300_000) -> None:
    path = data.write("tweets", islice(tweets(data), events))

    def bare() -> None:
        with path.open("rb") as file:
            for record in file:
                json.loads(record)

    header(f"{events:,} events", "A second", "A bare `json.loads` loop")
    with mongod.running() as server:
        stores = {"SQLite": f"{data.work}/rates", "MongoDB": f"{server.url}/rates"}
        numbers = count()
        for name, store in stores.items():
            for flags in ([], ["--watch", "--binary", "en"]):
                runs, loops = [], []
                for _ in range(3):
                    loops.append(seconds(bare))
                    runs.append(labelsift(f"{store}{next(numbers)}", "ingest", path, *flags))
                medians = median(run.seconds for run in runs), median(loops)
                line(name + " with `--watch`" * bool(flags), *(f"{events / took:,.0f}" for took in medians))


def memory(data: Data, events: int = 2_000_000) -> None:
    path = data.write("tweets", islice(tweets(data), events))
    header(f"Peak MB over {events:,} events", "First quarter", "Second", "Third", "Fourth")
    for flags in ([], ["--watch", "--binary", "en"]):
        course = labelsift(data.work / f"memory{len(flags)}.db", "ingest", path, *flags).course
        quarter = len(course) // 4
        line(
            "SQLite" + " with `--watch`" * bool(flags), *(round(max(course[i * quarter :][:quarter])) for i in range(4))
        )


def watching(data: Data) -> None:
    rows, store = data.rows("tweets_lang"), data.work / "watch.db"
    labelsift(store, "ingest", "--watch", data.write("watched", rows))
    later, live = rows[len(rows) // 2 :], exported(store, "score")
    labelsift(store, "audit")
    results = average_precision(later, live), average_precision(later, exported(store, "score"))
    header("Second half of tweets_lang", "`--watch`", "Audit", "Ratio")
    line("average precision", *results, results[0] / results[1])


def shifts(data: Data, at: int = 12_000) -> None:
    def warnings(name: str, rows: list[dict]) -> list[int]:
        notes = labelsift(data.work / f"{name}.db", "ingest", "--watch", data.write("shift", rows)).notes
        return [int(event) for event in re.findall(r"shift at event (\d+)", notes)]

    rows, alarms = data.rows("tweets_lang"), 0
    for seed in range(5):
        random.Random(seed).shuffle(rows)
        alarms += len(warnings(f"steady{seed}", rows))
    header("tweets_lang, shuffled", "Warned")
    line("no shift, five shuffles", f"{alarms} times")
    rng = random.Random(0)
    planted = {
        "15% of labels swapped for another row's": [
            r | {"label": rng.choice(rows)["label"]} if rng.random() < 0.15 else r for r in rows[at:]
        ],
        "half of the `ja` posts gone": [row for row in rows[at:] if row["label"] != "ja" or rng.random() < 0.5],
    }
    for number, (name, later) in enumerate(planted.items()):
        events = warnings(f"shifted{number}", rows[:at] + later)
        line(name, f"after {events[0] - at:,} events" if events else "never")


def run(data: Data, parts: list[str]) -> None:
    for part in (rates, memory, watching, shifts):
        if not parts or part.__name__ in parts:
            part(data)
