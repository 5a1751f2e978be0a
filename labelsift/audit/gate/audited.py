"""The faults of a change that only an audit of the whole new file can show: doubts, conflicts and leaks."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import numpy as np

from labelsift.audit.findings.duplicates import SHARED_GROUP, Pair, conflicts, leaks
from labelsift.audit.findings.similarity import TextIndex
from labelsift.audit.findings.wording import texts_of, wording_index
from labelsift.audit.gate.change import Change
from labelsift.audit.gate.faults import Fault, Row
from labelsift.base.arrays import Array
from labelsift.belief.corpus import Corpus
from labelsift.belief.suspects import Suspect
from labelsift.labels.held_out import HeldOutSet
from labelsift.labels.splits import is_test_split
from labelsift.labels.tags import spelt_out
from labelsift.labels.view import LabelView
from labelsift.store.records import Example

# The scores from which a label is in strong doubt. A change adds many rows, and a gate that cries wolf is turned off,
# so a new text needs a very high one. It takes less where the models prefer the label that the text had before,
# since the old file then speaks against the new label too. The `gate` benchmark prints the results of others.
STRONG_DOUBT_IF_ADDED, STRONG_DOUBT_IF_RELABELLED = 0.995, 0.8
# Stricter than for `findings`, for the same reason: among short questions, many right rows have a close paraphrase.
_SIMILARITY = 0.95


def _row_of(example: Example, rows: Mapping[str, Sequence[Row]]) -> Row | None:
    """The one of these rows that the audited example came from. Votes and repeats give an id several."""
    for row in rows.get(example.id, ()):
        if (texts_of(row.example), row.example.given) == (texts_of(example), example.given):
            return row
    return None


def doubt_faults(change: Change, suspects: Iterable[Suspect], min_score: float | None) -> Iterator[Fault]:
    """The new labels that are in strong doubt. `suspects` has every example, the most doubtful first."""
    if_added = STRONG_DOUBT_IF_ADDED if min_score is None else min_score
    if_relabelled = STRONG_DOUBT_IF_RELABELLED if min_score is None else min_score
    for suspect in suspects:
        score, other = suspect.score or 0, suspect.alternative
        if score < min(if_added, if_relabelled):
            return
        if not (row := _row_of(suspect.example, change.newly_labelled)):
            continue
        was_the_label = change.old.has_label(suspect.example, other)
        if score >= (if_relabelled if was_the_label else if_added):
            why = f"labelled {spelt_out(suspect.label)!r}, but it looks like {spelt_out(other)!r}"
            yield row.fault("doubt", why + (", which it was before" if was_the_label else ""), score)


def _pairs_with_new_rows(
    view: LabelView, corpus: Corpus, rows: Mapping[str, Sequence[Row]], search: Callable[[Array], list[Pair]]
) -> Iterator[tuple[Row, Example, Pair]]:
    """Each of `rows` that `search` finds a partner for, with that partner.

    The search gets ranks by which unchanged rows tie for the first place, so that two of them are never a pair.
    """
    found = ((example, _row_of(example, rows)) for example in view.examples.find("id", list(rows)))
    by_seq = {example.seq: row for example, row in found if row}
    if not by_seq:
        return
    ranks = np.zeros(len(corpus), np.int64)
    is_new = np.isin(corpus.seqs, list(by_seq))
    ranks[is_new] = 1 + corpus.seqs[is_new].argsort().argsort()
    pairs = search(ranks)
    others = view.examples.by_seq(int(corpus.seqs[pair.other]) for pair in pairs)
    for pair in pairs:
        yield by_seq[int(corpus.seqs[pair.row])], others[int(corpus.seqs[pair.other])], pair


def conflict_faults(change: Change, view: LabelView, corpus: Corpus) -> Iterator[Fault]:
    """The new labels that an alike text contradicts."""

    def search(ranks: Array) -> list[Pair]:
        return conflicts(wording_index(view, corpus.seqs), _SIMILARITY, ranks, corpus.current)

    for row, other, pair in _pairs_with_new_rows(view, corpus, change.newly_labelled, search):
        line, labels = change.lines[other.id], [spelt_out(each.given) for each in (row.example, other)]
        why = f"labelled {labels[0]!r}, but the alike text on line {line} is {labels[1]!r}"
        yield row.fault("conflict", why, pair.score, line)


def leak_faults(change: Change, held_out: HeldOutSet, corpus: Corpus) -> Iterator[Fault]:
    """The new rows, on either side of the split, that are alike to a row on the other side or share its group."""

    def search(ranks: Array) -> list[Pair]:
        index, tested = TextIndex(corpus.texts, corpus.text_hashes), np.isin(corpus.seqs, held_out.seqs)
        return leaks(index, _SIMILARITY, ranks, tested, corpus.group_hashes)

    for row, other, pair in _pairs_with_new_rows(held_out.view, corpus, change.newly_placed, search):
        if pair.why == SHARED_GROUP and change.old.has_on_both_sides(other.group):
            continue
        own, theirs = ("test", "training") if is_test_split(row.example.split) else ("training", "test")
        relation = "shares its group with" if pair.why == SHARED_GROUP else f"is a {pair.why} of"
        line = change.lines[other.id]
        yield row.fault("leak", f"this {own} row {relation} the {theirs} row on line {line}", pair.score, line)
