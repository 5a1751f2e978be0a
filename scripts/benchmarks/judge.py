"""Language models as judges. Their recorded answers are replayed through a loopback server."""

from functools import partial
from statistics import fmean

from benchmarks.common import (
    Data,
    average_precision,
    column,
    header,
    line,
    two_at_once,
    without_gold,
    wrong_labels_removed,
)
from benchmarks.review import answer
from chat_server import chat_server, replaying
from labelsift import Dataset

BEST_MODELS = {"bias_crowd": "gpt-4", "bias_llm": "gpt-4", "banking_llm": "gpt-4", "aspects_pairs": "gpt-4o"}
OTHER_JUDGES = [
    ("bias_crowd", ["falcon-7b"]),
    ("bias_llm", ["falcon-7b"]),
    ("aspects_pairs", ["mistral-v03"]),
    ("bias_crowd", ["gpt-4", "gpt-3.5", "zephyr-7b", "falcon-7b"]),
]


def _ask(dataset: Dataset, rows: list[dict], model: str, budget: int) -> None:
    answers = {(row["text"], row.get("text_pair")): row["answers"][model] for row in rows}
    with chat_server(replaying(answers)) as server:
        dataset.judge(model, url=server.url, budget=budget)


def _figures(data: Data, case: tuple[str, list[str]]) -> list[float]:
    (name, models), rows = case, data.rows(case[0])
    with Dataset(data.work / f"{name} {' '.join(models)}.db") as dataset:
        dataset.ingest(without_gold(rows))
        dataset.audit(jobs=1)
        figures, some = [average_precision(rows, column(dataset, "score"))], round(0.3 * len(rows))
        for budget in (some, len(rows)):
            for model in models:
                _ask(dataset, rows, model, budget)
            figures.append(average_precision(rows, column(dataset, "score")))
        dataset.close()
        with_verdicts = data.work / f"{name} {' '.join(models)} reviewed.db"
        with_verdicts.write_bytes((data.work / f"{name} {' '.join(models)}.db").read_bytes())
        dataset.nightly(rounds=10, jobs=1)
        figures.append(wrong_labels_removed(rows, column(dataset, "label")))
    with Dataset(with_verdicts) as dataset:
        answer(dataset, rows, count=100)
        dataset.nightly(rounds=10, jobs=1)
        figures.append(wrong_labels_removed(rows, column(dataset, "label")))
    obeyed = {row["id"]: row["answers"][models[0]] or row["label"] for row in rows}
    return [*figures, wrong_labels_removed(rows, obeyed)]


def _table(data: Data, cases: list[tuple[str, list[str]]]) -> list[list[float]]:
    precisions = ("AP, no judge", "30% asked", "All asked")
    header("Set", "Judge", *precisions, "Removed by ten rounds", "After 100 verdicts", "By obeying the judge")
    table = []
    for (name, models), figures in zip(cases, two_at_once(partial(_figures, data), cases), strict=True):
        table.append(figures)
        _line(name, ", ".join(models), figures)
    return table


def _line(name: str, judge: str, figures: list[float]) -> None:
    line(name, judge, *figures[:3], *(f"{share:.1%}" for share in figures[3:]))


def best(data: Data) -> None:
    table = _table(data, [(name, [model]) for name, model in BEST_MODELS.items()])
    _line("mean", "", list(map(fmean, zip(*table, strict=True))))


def others(data: Data) -> None:
    _table(data, OTHER_JUDGES)


def _rated(data: Data, case: tuple[str, str]) -> list[object]:
    (name, model), rows = case, data.rows(case[0])
    with Dataset(data.work / f"rated {name} {model}.db") as dataset:
        dataset.ingest(without_gold(rows))
        rows = [row for row in rows if row["answers"][model]]
        dataset.audit(jobs=1)
        dataset.judge(model, answers=[{"id": row["id"], "label": row["answers"][model]} for row in rows])
        said = dataset.annotators().set_index("name").loc[model]
    when_wrong, when_right = (
        fmean(row["answers"][model] != row["label"] for row in rows if (row["label"] != row["gold"]) == is_wrong)
        for is_wrong in (True, False)
    )
    figures = (fmean(row["answers"][model] == row["gold"] for row in rows), said.informedness, when_wrong - when_right)
    return [f"{said.accuracy:.2f} ({said.low:.2f} to {said.high:.2f})", *(f"{each:.2f}" for each in figures)]


def ratings(data: Data) -> None:
    header("With no verdicts", "Judge", "Accuracy by `annotators`", "True", "Informedness", "True")
    cases = [*BEST_MODELS.items(), ("bias_crowd", "falcon-7b"), ("bias_llm", "falcon-7b")]
    for case, figures in zip(cases, two_at_once(partial(_rated, data), cases), strict=True):
        line(*case, *figures)


def run(data: Data, parts: list[str]) -> None:
    for part in (best, others, ratings):
        if not parts or part.__name__ in parts:
            part(data)
