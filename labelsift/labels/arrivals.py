"""Storing what a source sends: examples, versions, votes and deletions.

Every step is safe to repeat, and to run beside another ingester.
"""

import time
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence

from labelsift.labels.recording import redecided, rewrite
from labelsift.labels.versions import Fate, merged
from labelsift.labels.view import LabelView
from labelsift.store import Example


def _numbered(view: LabelView, examples: Collection[Example]) -> list[Example]:
    first = view.store.examples.seqs.reserve(len(examples))
    return [Example._make((seq, *example[1:])) for seq, example in enumerate(examples, first)]


def _replace_rows(view: LabelView, before: Mapping[str, Example], rows: Sequence[Example]) -> set[str]:
    """Returns the ids that another writer got to first."""
    if not rows:
        return set()
    examples, pairs = view.store.examples, [(before[row.id], row) for row in redecided(view, rows)]
    view.store.vectors.forget([old.text_hash for old, new in pairs if old.text_hash != new.text_hash])
    regrouped = any(old.group != new.group for old, new in pairs)
    # Before, in case this is killed, and after, in case an audit has read the rows in between.
    examples.regroupings.reserve(regrouped)
    lost = examples.replace(pairs)
    examples.regroupings.reserve(regrouped)
    return lost


def add_arrivals(view: LabelView, arrivals: Sequence[Example]) -> tuple[Counter[Fate], list[Example]]:
    """Returns what became of the arrivals, and the examples that got a `seq`: only news does."""
    tally: Counter[Fate] = Counter()
    news: list[Example] = []
    while arrivals:
        before = view.store.examples.by_id((example.id for example in arrivals), deleted=True)
        rows, fresh, fates = dict(before), {}, list[Fate]()  # type: ignore[var-annotated]
        for new in arrivals:
            old = rows.get(new.id)
            row, fate = merged(new, old) if old else (new, "stored")
            if fate == "updated":
                fresh.pop(new.id, None)
            if not old or new.id in fresh or (row.text, row.given) != (old.text, old.given):
                fresh[new.id] = row
            rows[new.id] = row
            fates.append(fate)
        numbered = _numbered(view, fresh.values())
        rows |= {row.id: row for row in numbered if row.id in before}
        lost = view.store.examples.insert([row for row in numbered if row.id not in before])
        lost |= _replace_rows(view, before, [rows[id_] for id_, old in before.items() if rows[id_] != old])
        tally.update(fate for new, fate in zip(arrivals, fates, strict=True) if new.id not in lost)
        news += [row for row in numbered if row.id not in lost]
        arrivals = [new for new in arrivals if new.id in lost]
    return tally, news


def deleted_among(view: LabelView, ids: Iterable[str]) -> set[str]:
    return {id_ for id_, deleted in view.store.examples.columns_of("id", ids, ["id", "deleted"]) if deleted}


def delete_examples(view: LabelView, ids: Sequence[str], prefixes: Sequence[str] = ()) -> None:
    """Blank these examples, and all whose id starts with one of the prefixes.

    The blank keeps the id, so that a post which comes late, or comes again, stays out.
    """
    examples, now = view.store.examples, time.time()
    targets = [
        *prefixes,
        *ids,
        *examples.aliased(ids),
        *(id_ for prefix in prefixes for id_ in examples.ids_under(prefix)),
    ]
    known = {id_ for (id_,) in examples.columns_of("id", targets, ["id"])}
    blanks = [Example(0, id_, arrived=now, deleted=1) for id_ in dict.fromkeys(targets) if id_ not in known]

    def blanked(rows: list[Example]) -> list[Example]:
        view.store.vectors.forget([row.text_hash for row in rows])
        return [Example(row.seq, row.id, arrived=now, deleted=1) for row in rows]

    rewrite(view, known | examples.insert(_numbered(view, blanks)), blanked)
