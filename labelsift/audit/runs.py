"""Runs in the store. Their arrays are written first, and one document then makes them the latest."""

import io
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from labelsift.arrays import Array, positions_in
from labelsift.audit.table import by_rank
from labelsift.errors import LabelsiftError
from labelsift.store import Store
from labelsift.store.examples import BLOCK

PAGE_ROWS = 65_536
# The most doubtful rows are stored again in rank order, so that `top` reads one array however large the
# store is. Verdicts re-rank these, which takes under a second.
SHORTLIST = 100_000


@dataclass(frozen=True)
class Run:
    """What `history` keeps of every audit."""

    number: int
    time: float
    examples: int
    models: list[str]
    detector: str
    folds: int
    repeats: int
    seed: int
    ignore_groups: bool
    # Out-of-fold agreement with the current labels, and the same beyond chance.
    agreement: float
    kappa: float
    # By the calibrated joint.
    estimated_wrong: int
    # The most frequent (label, probably true, count).
    confused: list[tuple[str, str, int]]
    # Examples whose label has no example outside their fold.
    unsupported: int
    versions: dict[str, str]
    # The full run whose fold models scored the newer examples, if this is not one itself.
    extends: int | None = None


@dataclass(frozen=True)
class Layout:
    """What is kept of the latest runs only."""

    classes: list[str]
    # Each page's (name, first seq, last seq). A name starts with the number of the run that wrote it.
    pages: list[tuple[str, int, int]]
    # The store's last seq and ledger stamp when the examples were read.
    last_seq: int
    stamp: int
    # (label, true class, share) for the cells of the calibrated joint that are not empty.
    joint: list[tuple[int, int, float]]
    has_models: bool = False


@dataclass(frozen=True)
class Scores:
    """A run and its arrays, which are read from the store unless they are still waiting to be saved."""

    store: Store
    run: Run
    layout: Layout
    unsaved: dict[str, Array] = field(default_factory=dict)

    @property
    def base(self) -> int:
        return self.run.extends or self.run.number

    def array(self, name: str) -> Array:
        if name in self.unsaved:
            return self.unsaved[name]
        data = self.store.documents.read_blob(f"run {name.partition('/')[0]}", name)
        if data is None:
            raise LabelsiftError("newer audits have replaced the scores that were being read: run this again")
        loaded: Array = np.load(io.BytesIO(data))
        return loaded

    @cached_property
    def noise(self) -> Array:
        return self.array(f"{self.base}/noise").astype(np.float32)

    @cached_property
    def shortlist(self) -> Array:
        return self.array(f"{self.run.number}/shortlist")

    def pages(self) -> Iterator[Array]:
        return (self.array(name) for name, _, _ in self.layout.pages)

    def columns(self, *names: str) -> Array:
        """Some columns of the whole table, packed."""
        return np.concatenate(
            [page[list(names)].astype([(name, page.dtype[name]) for name in names]) for page in self.pages()]
        )

    def rows(self, seqs: Array) -> Array:
        """The rows of those examples that the run scored, in the order asked for."""
        parts = [self.shortlist[:0]]
        for name, first, last in self.layout.pages:
            if len(inside := seqs[(seqs >= first) & (seqs <= last)]):
                page = self.array(name)
                parts.append(page[np.isin(page["seq"], inside)])
        found = np.concatenate(parts)
        places = positions_in(found["seq"], seqs)
        result: Array = found[places[places >= 0]]
        return result

    def with_shortlist(self) -> "Scores":
        """With a new shortlist, in which examples that were settled or deleted since take no room."""
        keys = self.columns("seq", "id_hash", "doubt", "label")
        keys = keys[by_rank(keys)]
        if len(keys) > SHORTLIST and (self.store.ledger.standing or self.run.extends):
            keys = self._unsettled(keys)
        name = f"{self.run.number}/shortlist"
        empty = replace(self, unsaved=self.unsaved | {name: next(self.pages())[:0]})
        return replace(self, unsaved=self.unsaved | {name: empty.rows(keys["seq"][:SHORTLIST])})

    def _unsettled(self, keys: Array) -> Array:
        kept, count = [], 0
        for start in range(0, len(keys), BLOCK):
            chunk = keys[start : start + BLOCK]
            columns = ["seq", "correction", "given", "reviewed", "dropped"]
            labels = {
                seq: self.store.renamed(correction or given)
                for seq, correction, given, reviewed, dropped in self.store.backend.find(
                    "seq", chunk["seq"].tolist(), columns
                )
                if not reviewed and not dropped
            }
            then = [self.store.renamed(name) for name in self.layout.classes]
            kept.append(chunk[[labels.get(seq) == then[label] for seq, label in chunk[["seq", "label"]].tolist()]])
            if (count := count + len(kept[-1])) >= SHORTLIST:
                break
        return np.concatenate(kept)

    def save(self) -> "Scores":
        """Make this the latest run, and remove the arrays of all but it and the one before."""
        store, number = self.store, self.run.number
        before = latest_scores(store)
        if before is None or before.run.number != number:
            store.backend.discard(f"run {number}")  # What a killed audit left.
        store.documents.write("run arrays", str(number), True)
        for name, array in self.unsaved.items():
            file = io.BytesIO()
            np.save(file, array)
            store.documents.write_blob(f"run {number}", name, file.getvalue())
        store.documents.write(f"run {number}", "layout", self.layout)
        store.documents.write("run", str(number), self.run)
        store.documents.write("store", "latest run", number)
        # A reader may be in the middle of the run before.
        needed = {str(number)} | {
            name.partition("/")[0] for each in (self, before or self) for name, _, _ in each.layout.pages
        }
        for old in store.backend.get("run arrays").keys() - needed - {str((before or self).run.number)}:
            store.backend.discard(f"run {old}")
            store.backend.discard("run arrays", [old])
        return Scores(store, self.run, self.layout)


def paged(number: int, table: Array) -> tuple[list[tuple[str, int, int]], dict[str, Array]]:
    """A table as pages in order of arrival: their entries for the layout, and their arrays."""
    order = np.argsort(table["seq"])
    arrays = {
        f"{number}/page {start // PAGE_ROWS}": table[order[start : start + PAGE_ROWS]]
        for start in range(0, len(order), PAGE_ROWS)
    }
    return [(name, int(page["seq"][0]), int(page["seq"][-1])) for name, page in arrays.items()], arrays


def latest_number(store: Store) -> int:
    return store.documents.read("store", "latest run", int) or 0


def all_runs(store: Store) -> list[Run]:
    latest = latest_number(store)
    return sorted(
        (run for run in store.documents.read_all("run", Run).values() if run.number <= latest),
        key=lambda run: run.number,
    )


def latest_scores(store: Store) -> Scores | None:
    number = latest_number(store)
    run, layout = (
        store.documents.read("run", str(number), Run),
        store.documents.read(f"run {number}", "layout", Layout),
    )
    return Scores(store, run, layout) if run and layout else None


def require_scores(store: Store) -> Scores:
    if scores := latest_scores(store):
        return scores
    raise LabelsiftError(f"{store.name} has no scores yet: run `labelsift audit` first")
