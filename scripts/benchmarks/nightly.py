"""What the default policy does to the share of wrong labels."""

from statistics import fmean

from benchmarks.common import Data, exported, header, labelsift, line
from benchmarks.review import answer, audited


def wrong(store: object, rows: list[dict]) -> float:
    labels = exported(store, "label")
    return fmean(labels[row["id"]] != row["gold"] for row in rows)


def run(data: Data, names: list[str]) -> None:
    header("Set", "Wrong as given", "Ten rounds", "Removed, net", "200 verdicts, then ten rounds", "Removed, net")
    removed = []
    for name in names or data.noisy():
        rows = data.rows(name)
        alone, reviewed = audited(data, name, rows), audited(data, f"{name}-reviewed", rows)
        given, cells = wrong(alone, rows), []
        answer(reviewed, rows)
        removed.append([])
        for store in (alone, reviewed):
            labelsift(store, "nightly", "--rounds", 10)
            now = wrong(store, rows)
            removed[-1].append(1 - now / given)
            cells += [f"{now:.1%}", f"{1 - now / given:.1%}"]
        line(name, f"{given:.1%}", *cells)
    means = [f"{fmean(each):.1%}" for each in zip(*removed, strict=True)]
    line("mean", "", "", means[0], "", means[1])
    header("Clean set", "Changed in ten nights", "Share")
    for name in [] if names else ["news_clean", "banking_clean"]:
        rows, store = data.rows(name), data.work / f"{name}.db"
        labelsift(store, "ingest", data.write(name, rows))
        for _ in range(10):
            labelsift(store, "nightly")
        changed = len(labelsift(store, "export", "--changes").rows())
        line(name, changed, f"{changed / len(rows):.2%}")
