"""Large stores and many classes, on rows recombined from the folder's texts."""

import random
from statistics import median

import mongod
from benchmarks.common import Data, average_precision, header, labelsift, line, recombined
from benchmarks.ranking import check, precision_of

_COLUMNS = ("Ingest, s", "Audit, s", "Both, against the first", "Peak MB", "Bytes written a row", "`top`, s")


def _sizes(data: Data, name: str, place: object, sizes: tuple[int, ...]) -> None:
    header(f"Tweets in two classes, {name}", *_COLUMNS)
    totals = []
    for size in sizes:
        path, store = data.write("large", recombined(data.rows("tweets_en"), size, wrong=0.05)), f"{place}/tweets{size}"
        ingest, audit = labelsift(store, "ingest", path), labelsift(store, "audit")
        totals.append(ingest.seconds + audit.seconds)
        line(
            f"{size:,}", f"{ingest.seconds:.1f}", f"{audit.seconds:.1f}", f"{totals[-1] / totals[0]:.1f}×",
            round(max(ingest.memory, audit.memory)), round(ingest.written * 1e6 / size) if name == "SQLite" else "",
            f"{median(labelsift(store, 'top').seconds for _ in range(3)):.2f}",
        )  # fmt: skip


def sqlite(data: Data) -> None:
    _sizes(data, "SQLite", data.work, (1_000_000, 100_000, 10_000_000))


def mongodb(data: Data) -> None:
    with mongod.running() as server:
        _sizes(data, "MongoDB", server.url, (1_000_000, 100_000))


def _many_classes(data: Data, classes: int, count: int) -> list[dict]:
    """A class is a pair of banking intents, and its texts join one question of each. 5% are mislabelled."""
    rng, by_intent = random.Random(0), {}
    for row in data.rows("banking_clean"):
        by_intent.setdefault(row["gold"], []).append(row["text"])
    intents = sorted(by_intent)
    pairs = rng.sample([(a, b) for a in intents for b in intents if a < b], 1_000)[:classes]
    rows = []
    for number in range(count):
        pair = rng.choice(pairs)
        label = rng.choice(pairs) if rng.random() < 0.05 else pair
        text = " ".join([*(rng.choice(by_intent[intent]) for intent in pair), f"{number:x}"])
        rows.append({"id": str(number), "text": text, "label": "+".join(label), "gold": "+".join(pair)})
    return rows


def classes(data: Data) -> None:
    header("`check` with planted errors", "Seconds", "Peak MB", "AP")
    for size, count, flags in ((100, 200_000, []), (1_000, 200_000, []), (100, 20_000, []), (100, 20_000, ["--exact"])):
        rows = _many_classes(data, size, count)
        result = check(data.write("classes", rows), *flags)
        name = f"{count:,} rows, {size:,} classes, {'one against all' if flags else 'label tree'}"
        line(name, f"{result.seconds:.1f}", round(result.memory), precision_of(rows, result))


def second_night(data: Data, size: int = 2_000_000) -> None:
    source, store = data.rows("tweets_en"), data.work / "nights.db"
    labelsift(store, "ingest", data.write("large", recombined(source, size, wrong=0.05)))
    first = labelsift(store, "nightly")
    added = list(recombined(source, size // 100, start=size, wrong=0.05))
    labelsift(store, "ingest", data.write("added", added))
    second = labelsift(store, "nightly")

    def precision() -> float:
        """Of the new rows that still have their given label."""
        rows = {row["id"]: row for row in labelsift(store, "export").rows()[-len(added) :]}
        kept = [row for row in added if rows[row["id"]]["label"] == row["label"]]
        return average_precision(kept, {id_: row["score"] for id_, row in rows.items()})

    reused = precision()
    labelsift(store, "audit")
    header(f"{size:,} tweets, then 1% more", "First night", "Second", "Share", "AP on the new rows", "By a full audit")
    line(
        "SQLite",
        f"{first.seconds:.0f} s",
        f"{second.seconds:.1f} s",
        f"{second.seconds / first.seconds:.0%}",
        reused,
        precision(),
    )


def run(data: Data, parts: list[str]) -> None:
    for part in (sqlite, mongodb, classes, second_night):
        if not parts or part.__name__ in parts:
            part(data)
