"""The default ranking's one weight, chosen with each set left out."""

from dataclasses import replace
from unittest.mock import patch

import numpy as np

import labelsift
from benchmarks.common import Data, average_precision, header, line
from labelsift.models.registry import MODELS

SHARES = (0.0, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8)
# What a weight may cost any set that it is chosen on, against Vowpal Wabbit alone.
MOST_LOSS = 0.015


def run(data: Data, names: list[str]) -> None:
    names, table = names or data.noisy(), []
    for name in names:
        rows = data.rows(name)
        table.append([])
        for share in SHARES:
            weights = {"vw": 1 - share, "generative": share}
            with patch.dict(MODELS, {model: replace(MODELS[model], weight=weights[model]) for model in weights}):
                ranked = labelsift.check(data.write(name, rows))
            table[-1].append(average_precision(rows, dict(zip(ranked["id"], ranked["score"], strict=True))))
    header("Set", *map(str, SHARES), "Chosen without it")
    results, held_out = np.array(table), []
    for position, name in enumerate(names):
        others = np.delete(results, position, 0)
        chosen = np.where((others >= others[:, :1] - MOST_LOSS).all(0), others.mean(0), 0).argmax()
        held_out.append(results[position, chosen])
        line(name, *table[position], f"{SHARES[chosen]}: {held_out[-1]:.3f}")
    line("mean", *results.mean(0).tolist(), float(np.mean(held_out)))
