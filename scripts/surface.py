"""Prints the public surface, a line for each name, argument, flag and output field.

A release saves it as tests/frozen/surface-COMMIT.txt, and every later one must print all of those lines.
"""

import inspect
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import click
import pandas as pd

import labelsift
import synthetic
from labelsift.cli import cli

# Their keys are the user's own names.
_BY_DATA = ("labels", "by", "precision_at")


def _commands(command: click.Command, name: str) -> Iterator[str]:
    yield name
    for parameter in command.params:
        for flag in (*parameter.opts, *parameter.secondary_opts) if isinstance(parameter, click.Option) else ():
            yield f"{name} {flag}"
            yield from (f"{name} {flag} {choice}" for choice in getattr(parameter.type, "choices", ()))
    for word, each in getattr(command, "commands", {}).items():
        yield from _commands(each, f"{name} {word}")


def _functions() -> Iterator[str]:
    yield from labelsift.__all__
    methods = [each for name, each in vars(labelsift.Dataset).items() if name[0] != "_" or name == "__init__"]
    for function in (labelsift.check, labelsift.simulate, *methods):
        for place, each in enumerate(inspect.signature(function).parameters.values()):
            position = f"{place}: " * (each.kind == each.POSITIONAL_OR_KEYWORD)
            yield f"{function.__qualname__}({position}{each.name})"


def _fields(value: object, path: str) -> Iterator[str]:
    if isinstance(value, pd.DataFrame):
        value = dict.fromkeys(value.columns)
    for item in value if isinstance(value, list) else ():
        yield from _fields(item, path)
    for key, item in value.items() if isinstance(value, dict) else ():
        yield f"{path}.{key}"
        yield from () if key in _BY_DATA else _fields(item, f"{path}.{key}")


def _outputs(folder: Path) -> dict[str, object]:
    rows = list(synthetic.posts(200))
    truth, gold = {row["id"]: row.pop("true") for row in rows}, folder / "gold.jsonl"
    gold.write_text("".join(json.dumps(post) + "\n" for post in synthetic.posts(30, seed=1, wrong=0)))
    with labelsift.Dataset(folder / "store.db") as dataset:
        found = {"ingest": dataset.ingest(rows), "config": dataset.config(repeats=1, shuffles=2, rounds=1)}
        found |= {"audit": dataset.audit(), "top": dataset.top(), "review": dataset.review(70, random=True)}
        found["verdict"] = dataset.verdict([{"id": id_, "label": truth[id_]} for id_ in found["review"]["id"]])
        found |= {"status": dataset.status(), "causes": dataset.causes(), "relabel": dataset.relabel(top=2)}
        found["explain"] = dataset.explain(found["relabel"]["id"][0])
        found |= {"changes": dataset.to_frame(changes=True), "undo": dataset.undo(found["relabel"]["batch"][0])}
        found["export"] = dataset.to_frame()
        found |= {"nightly": dataset.nightly(gold=gold), "history": dataset.history()}
        return found | {"predict": dataset.predict(["a text"]), "check": labelsift.check(rows, repeats=1)}


def surface() -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        return sorted({*_commands(cli, "labelsift"), *_functions(), *_fields(_outputs(Path(folder)), "output")})


if __name__ == "__main__":
    print(*surface(), sep="\n")
