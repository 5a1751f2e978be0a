"""A simulated reviewer who answers from gold, and the suggested rules."""

import json
from statistics import fmean

from benchmarks.common import Data, average_precision, exported, header, labelsift, line


def audited(data: Data, name: str, rows: list[dict]) -> object:
    store = data.work / f"{name}.db"
    labelsift(store, "ingest", data.write(name, rows))
    labelsift(store, "audit")
    return store


def answer(store: object, rows: list[dict], rounds: int = 10) -> list[str]:
    """`review --next 20` and `verdict`, again and again. Returns the ids that were asked."""
    gold, asked = {row["id"]: row["gold"] for row in rows}, []
    for _ in range(rounds):
        ids = [row["id"] for row in labelsift(store, "review", "--next", 20, "--format", "jsonl").rows()]
        verdicts = "".join(json.dumps({"id": id_, "label": gold[id_]}) + "\n" for id_ in ids)
        labelsift(store, "verdict", "-", "--new-labels", stdin=verdicts)
        asked += ids
    return asked


def learning(data: Data, names: list[str]) -> None:
    header("Set", "First audit", "After 200 verdicts", "After a new audit", "Wrong among the 200")
    table = []
    for name in names:
        rows = data.rows(name)
        store = audited(data, name, rows)
        before = exported(store, "score")
        asked = set(answer(store, rows))
        batches = json.loads(labelsift(store, "history", "--format", "json").output)["batches"]
        changes = [json.loads(labelsift(store, "history", b["number"], "--format", "json").output) for b in batches]
        covered = {change["id"] for batch in changes for change in batch}
        after = exported(store, "score")
        labelsift(store, "audit")
        rest = [row for row in rows if row["id"] not in covered]
        table.append([average_precision(rest, scores) for scores in (before, after, exported(store, "score"))])
        line(name, *table[-1], sum(row["label"] != row["gold"] for row in rows if row["id"] in asked))
    line("mean", *map(fmean, zip(*table, strict=True)), "")


def rules(data: Data, name: str) -> None:
    rows = data.rows(name)
    store, path = audited(data, f"rules-{name}", rows), data.work / "rules.toml"
    path.write_text(labelsift(store, "rules", "suggest").output)
    labelsift(store, "relabel", "--rules", path)
    labels = exported(store, "label")
    right = [labels[row["id"]] == row["gold"] for row in rows if labels[row["id"]] != row["label"]]
    line(name, len(right), sum(right), f"{fmean(right):.1%}")


def run(data: Data, names: list[str]) -> None:
    learning(data, names or data.noisy())
    if not names:
        header("Suggested rules on", "Changed", "Fixed", "Precision")
        for name in ("tweets_en", "tweets_lang"):
            rules(data, name)
