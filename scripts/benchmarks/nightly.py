"""What the default policy does to the share of wrong labels."""

from functools import partial
from statistics import fmean

from sklearn.metrics import accuracy_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from benchmarks.common import SEVEN, Data, header, line, two_at_once, without_gold
from benchmarks.peer import tf_idf
from benchmarks.review import answer
from labelsift import Dataset

CLEAN = ("news_clean", "banking_clean")


def _removed(data: Data, case: tuple[str, float | None]) -> float:
    """The net share of the wrong labels that are gone. With no rate of slips, there is no reviewer."""
    (name, slips), rows = case, data.rows(case[0])
    with Dataset(data.work / f"{name}-{slips}.db") as dataset:
        dataset.ingest(without_gold(rows))
        if slips is not None:
            dataset.audit(jobs=1)
            answer(dataset, rows, slips)
        dataset.nightly(rounds=10, jobs=1)
        labels = dict(dataset.to_frame()[["id", "label"]].to_numpy())
    return 1 - sum(labels[row["id"]] != row["gold"] for row in rows) / sum(row["label"] != row["gold"] for row in rows)


def _changed(data: Data, name: str) -> float:
    with Dataset(data.work / f"{name}.db") as dataset:
        stored = dataset.ingest(without_gold(data.rows(name)))["stored"]
        for _ in range(10):
            if not dataset.nightly(jobs=1)["model_changes"]:
                break  # Every later night would be the same.
        return len(dataset.to_frame(changes=True)) / stored


def _predicted(data: Data, name: str) -> list[float]:
    """Accuracy against the gold of a fifth that the store never held."""
    rows = data.rows(name)
    held, rows = rows[::5], [row for place, row in enumerate(rows) if place % 5]
    texts, gold = ([row[field] for row in held] for field in ("text", "gold"))
    with Dataset(data.work / f"{name}-predict.db") as dataset:
        dataset.ingest(without_gold(rows))
        dataset.audit(jobs=1)
        answer(dataset, rows)
        dataset.nightly(rounds=10, jobs=1)
        cleaned, ours = dataset.to_frame(), dataset.predict(texts)["label"]
    theirs = make_pipeline(tf_idf(), LinearSVC()).fit(cleaned["text"], cleaned["label"]).predict(texts)
    return [accuracy_score(gold, each) for each in (ours, theirs)]


def predict(data: Data) -> None:
    header("Accuracy on a held-out fifth", "`predict`", "A linear SVM on the cleaned export")
    for name, row in zip(SEVEN, two_at_once(partial(_predicted, data), SEVEN), strict=True):
        line(name, *row)


def removed(data: Data) -> None:
    header(
        "Wrong labels removed, net", "Ten rounds", "200 verdicts, then ten rounds", "The same, with 15% of them wrong"
    )
    cases = [(name, slips) for name in data.noisy() for slips in (None, 0, 0.15)]
    results, table = two_at_once(partial(_removed, data), cases), {}
    for name in data.noisy():
        table[name] = [next(results) for _ in range(3)]
        line(name, *(f"{share:.1%}" for share in table[name]))
    line("mean of the first seven", *(f"{fmean(each):.1%}" for each in zip(*map(table.get, SEVEN), strict=True)))


def clean(data: Data) -> None:
    header("Clean set", "Changed in ten nights")
    for name, share in zip(CLEAN, two_at_once(partial(_changed, data), CLEAN), strict=True):
        line(name, f"{share:.2%}")


def run(data: Data, parts: list[str]) -> None:
    for part in (removed, clean, predict):
        if not parts or part.__name__ in parts:
            part(data)
