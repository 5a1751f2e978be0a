"""The examples in order of doubt, and every example with its score."""

import heapq
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from labelsift.arrays import Array, positions_in, sigmoid
from labelsift.audit.provisional import provisional_rows, suggested_names
from labelsift.audit.runs import Scores, latest_scores, require_scores
from labelsift.audit.suspects import Suspect
from labelsift.audit.table import by_rank
from labelsift.errors import StoreUnavailableError
from labelsift.relabel.beliefs import Beliefs, state_of
from labelsift.relabel.changes import require_known_labels
from labelsift.store import Example, Store
from labelsift.store.examples import BLOCK

_RANKED = np.dtype([
    ("seq", "<i8"), ("id_hash", "<i8"), ("doubt", "<f4"), ("label", "<i2"), ("suggested", "<i2"), ("copies", "<i4"),
    ("supported", "?"),
])  # fmt: skip
# Few enough to stay in the processor's cache.
_ROWS_AT_ONCE = 4_096


@dataclass(frozen=True)
class Filter:
    label: str | None = None
    suggested: str | None = None
    since: float | None = None

    def admits(self, suspect: Suspect) -> bool:
        example = suspect.example
        return (
            self.label in (None, suspect.label)
            and self.suggested in (None, suspect.suggested)
            and (self.since is None or (example.time or example.arrived) >= self.since)
        )


def _ranked(beliefs: Beliefs, rows: Array) -> Array:
    parts, order = [np.zeros(0, _RANKED)], np.argsort(rows["seq"])
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        some, states = beliefs.open_ones(rows.take(order[start : start + _ROWS_AT_ONCE]))
        belief = beliefs.of(some, states)
        part = some[list(_RANKED.names or ())].astype(_RANKED)
        part["doubt"], part["label"], part["suggested"] = belief.doubt, belief.label, belief.suggested
        parts.append(part[belief.label >= 0])
    ranked = np.concatenate(parts)
    result: Array = ranked.take(by_rank(ranked))
    return result


def ranked_shortlist(beliefs: Beliefs) -> Array:
    """The run's shortlist in its order of today. The work is done once for each state of the ledger."""
    store, scores = beliefs.store, beliefs.scores
    if not store.ledger.standing and scores.layout.stamp == store.ledger.stamp:
        return scores.shortlist[list(_RANKED.names or ())].astype(_RANKED)
    key = f"{scores.run.number} {scores.run.time} {store.ledger.stamp} {scores.shortlist['seq'].sum()}|".encode()
    cached = store.backend.get("cache", ["ranking"]).get("ranking", b"")
    if cached.startswith(key):
        return np.frombuffer(cached, _RANKED, offset=len(key))
    ranked = _ranked(beliefs, scores.shortlist)
    if not scores.unsaved:
        with suppress(StoreUnavailableError):  # A reader may have no right to write.
            store.backend.put("cache", {"ranking": key + ranked.tobytes()})
    return ranked


def _ranked_parts(beliefs: Beliefs, first_seq: int) -> Iterator[Array]:
    """The shortlist, and then a large store's other rows, which verdicts re-rank only among their neighbours."""
    scores = beliefs.scores
    yield ranked_shortlist(beliefs)
    if scores.run.examples > len(scores.shortlist) and scores.layout.last_seq >= first_seq:
        keys = scores.columns("seq", "id_hash", "doubt")
        keys = keys[(keys["seq"] >= first_seq) & ~np.isin(keys["seq"], scores.shortlist["seq"])]
        seqs = keys["seq"][by_rank(keys)]
        for start in range(0, len(seqs), 8 * BLOCK):
            yield _ranked(beliefs, scores.rows(seqs[start : start + 8 * BLOCK]))


def open_examples(store: Store, rows: Array) -> Iterator[tuple[Example, np.void]]:
    """The rows' examples that are still to be reviewed, read in growing chunks: most callers want a few."""
    start, size = 0, 64
    while start < len(rows):
        chunk = rows[start : start + size]
        examples = store.examples.by_seq(chunk["seq"].tolist())
        for row in chunk:
            example = examples.get(int(row["seq"]))
            if example and not example.reviewed and not example.dropped:
                yield example, row
        start, size = start + size, min(4 * size, BLOCK)


def suspect_of(beliefs: Beliefs, example: Example, row: np.void) -> Suspect:
    suggested, score = beliefs.names[row["suggested"]], float(sigmoid(np.asarray(row["doubt"])))
    return Suspect.of(
        beliefs.store, example, suggested, score, copies=int(row["copies"]), supported=bool(row["supported"])
    )


def _audited(beliefs: Beliefs, only: Filter, first_seq: int) -> Iterator[Suspect]:
    names = np.array(beliefs.names, object)
    for rows in _ranked_parts(beliefs, first_seq):
        wanted = rows["seq"] >= first_seq
        for column, name in (("label", only.label), ("suggested", only.suggested)):
            wanted &= name is None or (names == name)[rows[column]]
        yield from (suspect_of(beliefs, example, row) for example, row in open_examples(beliefs.store, rows[wanted]))


def every_ranked(beliefs: Beliefs) -> Iterator[Suspect]:
    """The run's examples that are not yet reviewed, the most doubtful first, copies and all."""
    return _audited(beliefs, Filter(), 0)


def _provisional(store: Store, rows: Array) -> Iterator[Suspect]:
    names = suggested_names(store)
    for example, row in open_examples(store, rows[np.lexsort((rows["seq"], -rows["doubt"]))]):
        # The score was of the label that the example came with.
        if not example.decided_by:
            score = float(sigmoid(np.asarray(row["doubt"])))
            yield Suspect.of(store, example, names[row["suggested"]], score, provisional=True)


def suspects(store: Store, only: Filter, scores: Scores | None = None) -> Iterator[Suspect]:
    """Examples not yet reviewed, the most doubtful first, with copies given once."""
    if named := [name for name in (only.label, only.suggested) if name]:
        require_known_labels(store, named, "check the spelling")
    only = Filter(store.renamed(only.label), store.renamed(only.suggested), only.since)
    scores = scores or latest_scores(store)
    first_seq = store.examples.first_seq_since(only.since) if only.since else 0
    fresh = provisional_rows(store, max(first_seq - 1, scores.layout.last_seq if scores else 0))
    streams = [_provisional(store, fresh)]
    if scores or not suggested_names(store):
        streams.append(_audited(Beliefs(scores or require_scores(store)), only, first_seq))
    shown = set()
    for suspect in heapq.merge(*streams, key=lambda suspect: -(suspect.score or 0)):
        key = (suspect.example.text_hash or suspect.example.id, suspect.label)
        if only.admits(suspect) and key not in shown:
            shown.add(key)
            yield suspect


def scored(beliefs: Beliefs, examples: Sequence[Example], rows: Array) -> dict[int, Suspect]:
    """Those of the examples that have one of these rows of the run, by seq."""
    by_seq = {example.seq: example for example in examples}
    present = [by_seq[seq] for seq in rows["seq"].tolist()]
    belief = beliefs.of(rows, [state_of(example) for example in present])
    columns = (belief.label, belief.suggested, sigmoid(belief.doubt), rows["copies"], rows["supported"])
    return {
        example.seq: Suspect.of(beliefs.store, example, beliefs.names[best], score, copies=copies, supported=supported)
        for example, label, best, score, copies, supported in zip(present, *(c.tolist() for c in columns), strict=True)
        if label >= 0
    }


def all_scored(store: Store, start: int = 0) -> Iterator[list[Suspect]]:
    """Chunks of every example that is not dropped, in order of arrival, with a score if it has one."""
    scores = latest_scores(store)
    beliefs = Beliefs(scores) if scores else None
    fresh, names = provisional_rows(store, scores.layout.last_seq if scores else 0), suggested_names(store)
    for chunk in store.examples.scan(start):
        examples = [example for example in chunk if not example.dropped]
        seqs = np.array([example.seq for example in examples], np.int64)
        found = scored(beliefs, examples, beliefs.scores.rows(seqs)) if beliefs else {}
        for example, place in zip(examples, positions_in(fresh["seq"], seqs).tolist(), strict=True):
            if place >= 0 and not example.decided_by:
                score = float(sigmoid(fresh["doubt"][place : place + 1])[0])
                found[example.seq] = Suspect.of(
                    store, example, names[fresh["suggested"][place]], score, provisional=True
                )
        yield [found.get(example.seq) or Suspect.of(store, example, None, None) for example in examples]
