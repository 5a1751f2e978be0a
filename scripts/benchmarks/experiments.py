"""The 2011 flipping experiment, and training on uncleaned, corrected and filtered labels."""

from benchmarks.common import Data, header, line
from labelsift import Dataset

# The seven letters of the original character rule.
CHARACTER_RULE = '[[rule]]\ncharacters = "нтилのلน"\nset = "not_en"\n'


def shown(figure: dict) -> str:
    return f"{figure['mean']:.4f} ± {figure['spread']:.4f}"


def flipping(data: Data) -> None:
    header("stream_2011", "Labels changed", "Out-of-fold agreement", "Welch's p, against the round before")
    (rule := data.work / "rule.toml").write_text(CHARACTER_RULE)
    for name in ("flips", "rule"):
        with Dataset(data.work / f"{name}.db") as dataset:
            dataset.ingest(data.folder / "stream_2011.jsonl.gz", binary="en")
            dataset.config(shuffles=10, policy="flip")
            if name == "rule":
                changed = len(dataset.relabel(rules=rule))
                line(
                    "the character rule",
                    changed,
                    shown(dataset.nightly(rounds=1)["rounds"][0]["figures"]["agreement"]),
                    "",
                )
                continue
            for each in dataset.nightly(rounds=10)["rounds"]:
                figure = each["figures"]["agreement"]
                if each["number"] in (0, 1, 5, 10):
                    p_value = f"{figure['p_value']:.2g}" if each["number"] else ""
                    line(f"round {each['number']}", 100 * each["number"], shown(figure), p_value)


def cleaning(data: Data) -> None:
    header("Trained on news_crowd", "Relabelled", "Dropped", "Accuracy on news_clean", "Macro-F1")
    rows, gold = data.rows("news_crowd"), data.write("gold", data.rows("news_clean"))

    def measure(name: str, training: list[dict], relabelled: int) -> None:
        with Dataset(data.work / f"{name}.db") as dataset:
            dataset.ingest(data.write("training", training))
            dataset.config(shuffles=10)
            figures = dataset.nightly(rounds=1, gold=gold, dry_run=True)["rounds"][0]["figures"]
        line(
            name,
            relabelled,
            len(rows) - len(training),
            shown(figures["gold_accuracy"]),
            shown(figures["gold_macro_f1"]),
        )

    measure("uncleaned", rows, 0)
    for policy in ("agreement", "mixture"):
        with Dataset(data.work / f"{policy}.db") as dataset:
            dataset.ingest(data.write("crowd", rows))
            dataset.nightly(policy=policy, rounds=1 if policy == "mixture" else 10)
            changes = dataset.to_frame(changes=True)
        dropped = set(changes["id"][changes["dropped"]])
        labels = dict(changes[~changes["dropped"]][["id", "label"]].to_numpy())
        corrected = [row | {"label": labels.get(row["id"], row["label"])} for row in rows]
        measure(f"corrected by {policy}", corrected, len(labels))
        if dropped:
            measure(
                f"corrected, then filtered, by {policy}", [r for r in corrected if r["id"] not in dropped], len(labels)
            )


def run(data: Data, parts: list[str]) -> None:
    flipping(data)
    cleaning(data)
