"""The published figures of confident learning and the loss mixture, and each detector by kind of noise."""

import pandas as pd
from sklearn.datasets import load_digits

import labelsift
from benchmarks.common import Data, header, line


def digits(seeds: int = 20) -> pd.DataFrame:
    """800 digits, votes of ten neighbours, four folds; 133 flips of 1-7, 3-8 and 4-9 among look-alikes."""
    images, labels = (part[:800] for part in load_digits(return_X_y=True))
    frame = pd.DataFrame({"text": "", "label": labels})
    pairs = [(1, 7), (3, 8), (4, 9)]
    rate = 133 / frame["label"].isin(sum(pairs, ())).sum()
    return labelsift.simulate(
        frame, vectors=images, models="neighbours", folds=4, repeats=1, noise="lookalike", rates=[rate], pairs=pairs,
        seeds=seeds, detectors=["joint", "confusion"],
    )  # fmt: skip


def run(data: Data, parts: list[str]) -> None:
    header("Digits", "Errors", "Precision", "Recall")
    for row in digits().itertuples():
        line(row.detector, round(row.errors), f"{row.precision:.0%}", f"{row.recall:.0%}")

    clean = data.rows("news_clean")
    path = data.write("news_clean", clean)
    header("news_clean, uncertain flips", "Caught", "Clean rows flagged")
    caught = labelsift.simulate(path, noise="uncertain", rates=[0.01, 0.05, 0.1], detectors=["loss-mixture"])
    for row in caught[caught["detector"] == "loss-mixture"].itertuples():
        line(
            f"{row.rate:.0%}",
            f"{row.recall:.1%}",
            f"{row.flagged * (1 - row.precision) / (len(clean) - row.errors):.1%}",
        )

    planted = labelsift.simulate(path, noise=["uniform", "pairs", "lookalike"], rates=[0.1], seeds=1)
    real = [
        labelsift.simulate([{**row, "right": row["gold"]} for row in data.rows(name)], gold="right", seeds=1).assign(
            noise=name
        )
        for name in ("news_crowd", "tweets_en", "hausa_rules")
    ]
    results = pd.concat([planted, *real])
    header("Average precision", *results["noise"].unique())
    for detector, rows in results.groupby("detector", sort=False):
        line(detector, *rows["ap"].tolist())
