"""Each question is answered in one place."""

import ast
import re
from itertools import product
from pathlib import Path

import pytest

import labelsift
from labelsift.store.mongo import MongoBackend
from labelsift.store.sqlite import SqliteBackend
from support import posts

ROOT = Path(labelsift.__file__).parent
PARTS = ("store", "labels", "stream", "features", "models", "audit", "review", "nightly", "report", "service")
ADAPTERS = ("foreign_frames", "frames", "notebook", "api", "web", "cli", "__init__", "__main__")


def modules():
    for path in sorted(ROOT.rglob("*.py")):
        yield path.relative_to(ROOT).parts[0].removesuffix(".py"), path, path.read_text(encoding="utf-8")


def imports(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "labelsift":
            names = [f"labelsift.{alias.name}" for alias in node.names] if node.module == "labelsift" else [node.module]
            yield from (name.split(".")[1:] for name in names)


def level(part):
    """The modules at the top that belong to no part are below all of them."""
    return len(PARTS) if part in ADAPTERS else PARTS.index(part) if part in PARTS else -1


def test_imports_run_one_way_and_through_each_packages_own_names():
    faults = [
        (path.name, ".".join(target))
        for part, path, source in modules()
        for target in imports(source)
        if target[0] != part and (level(target[0]) > level(part) or (target[0] in PARTS and len(target) > 1))
    ]
    assert faults == []


@pytest.mark.parametrize(
    ("pattern", "owners"),
    [
        (r"_backend\b|\bBackend\b|\bShelf\(|\bSlot\(", {"store"}),
        (r"\.correction\b|\.decided_by\b|view\.renames|\.ledger\.write\(", {"store", "labels"}),
        (r"\bview\.(store|examples)\b", set(PARTS)),
        (r"noise\[classes", {"audit"}),
    ],
)
def test_only_its_owner_knows_a_thing(pattern, owners):
    found = {part for part, _, source in modules() if re.search(pattern, source)}
    assert found
    assert found <= owners


def test_commands_that_read_do_not_write(both, audited, monkeypatch):
    audited(both, 200)
    both("nightly", "--rounds", 1)
    first = both.rows("top", "-n", 1)[0]
    both.verdict([{"id": first["id"], "label": first["suggested"]}])
    both.ingest(posts(5, seed=1)[0])
    writes = ("create", "index", "put", "swap", "discard", "insert", "update", "remove", "put_changes")
    for backend, name in product((SqliteBackend, MongoBackend), writes):
        monkeypatch.setattr(backend, name, lambda *_, name=name: pytest.fail(name))
    for words in ("top", "status", "history", "causes", "labels", "export", "config", "rules suggest"):
        assert both(*words.split()).stdout
    both("explain", first["id"])
    both("relabel", "--top", 3, "--dry-run")
    both("predict", both.file("text\nhello\n"))
