"""Large stores and many classes, on rows recombined from the folder's texts."""

import random
from contextlib import ExitStack

import mongod
from benchmarks.common import Data, average_precision, fastest, header, labelsift, line, recombined
from benchmarks.ranking import check, precision_of

_COLUMNS = ("Ingest, s", "Audit, s", "Against 100,000", "Peak MB", "`top`, s", "`status`, s")


def _sized(data: Data, name: str, store: str, size: int, base: float | None) -> float:
    path = data.write("large", recombined(data.rows("tweets_en"), size, wrong=0.05))
    steps = [labelsift(store, "ingest", path), labelsift(store, "audit")]
    answers = [fastest(labelsift(store, command) for _ in range(3)) for command in ("top", "status")]
    total = sum(step.seconds for step in steps)
    line(
        f"{size:,}, {name}", *(f"{step.seconds:.1f}" for step in steps), f"{total / base:.1f}×" if base else "",
        round(max(step.memory for step in steps)), *(f"{answer.seconds:.2f}" for answer in answers),
    )  # fmt: skip
    return total


def million(data: Data) -> None:
    header("Tweets in two classes", *_COLUMNS)
    for name in ("SQLite", "MongoDB"):
        with ExitStack() as stack:
            server = stack.enter_context(mongod.running()) if name == "MongoDB" else None
            store = f"{server.url if server else data.work}/tweets"
            _sized(data, name, f"{store}-large", 1_000_000, _sized(data, name, f"{store}-small", 100_000, None))
            if server:
                line("the server itself", "", "", "", server.admin("serverStatus")["mem"]["resident"], "", "")


def ten_million(data: Data) -> None:
    header("Tweets in two classes", *_COLUMNS)
    _sized(data, "SQLite", f"{data.work}/ten-million", 10_000_000, None)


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
    for part in (million, classes, second_night, ten_million):
        if not parts or part.__name__ in parts:
            part(data)
