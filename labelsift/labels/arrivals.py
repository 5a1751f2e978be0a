"""Storing what a source sends: examples, versions and votes.

Every step is safe to repeat, and to run beside another ingester.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from labelsift.labels.blanks import DELETED, WITHHELD, restored, rewritten, withheld
from labelsift.labels.recording import redecided
from labelsift.labels.versions import Fate, merged
from labelsift.labels.view import LabelView
from labelsift.store.records import Example


def numbered(view: LabelView, examples: Collection[Example]) -> list[Example]:
    first = view.store.examples.seqs.reserve(len(examples))
    return [tuple.__new__(Example, (seq, *example[1:])) for seq, example in enumerate(examples, first)]


def replace_rows(view: LabelView, before: Mapping[str, Example], rows: Sequence[Example]) -> set[str]:
    """Returns the ids that another writer got to first."""
    if not rows:
        return set()
    if shown := [row for row in rows if not row.deleted]:
        rows = [*(row for row in rows if row.deleted), *redecided(view, shown)]
    examples, pairs = view.store.examples, [(before[row.id], row) for row in rows]
    view.store.vectors.forget([old.text_hash for old, new in pairs if old.text_hash != new.text_hash])
    regrouped = any(old.group != new.group and not (old.deleted or new.deleted) for old, new in pairs)
    # Before, in case this is killed, and after, in case an audit has read the rows in between.
    examples.regroupings.reserve(regrouped)
    lost = examples.replace(pairs)
    examples.regroupings.reserve(regrouped)
    return lost


def _arrived(new: Example, old: Example | None) -> tuple[Example, Fate]:
    """`new` may be withheld, and what is withheld stays so until its account is active again."""
    post = restored(new)
    fate: Fate = "stored"
    if old and old.deleted == DELETED:
        if not (again := rewritten(post, old)):
            return old, "deleted"
        post = again
    elif old:
        post, fate = merged(post, restored(old))
    if old and old.deleted == WITHHELD:
        return old._replace(fields=withheld(post).fields, edited=post.edited), "deleted"
    return (withheld(post), "deleted") if new.deleted else (post, fate)


def add_arrivals(view: LabelView, arrivals: Sequence[Example]) -> tuple[Counter[Fate], list[Example]]:
    """Returns what became of the arrivals, and the examples that got a `seq`: only news does."""
    tally: Counter[Fate] = Counter()
    news: list[Example] = []
    while arrivals:
        before = view.store.examples.by_id((example.id for example in arrivals), deleted=True)
        rows, fresh, fates = dict(before), {}, list[Fate]()
        for new in arrivals:
            if not (old := rows.get(new.id)) and not new.deleted:
                rows[new.id] = fresh[new.id] = new
                fates.append("stored")
                continue
            row, fate = _arrived(new, old)
            if fate == "updated":
                fresh.pop(new.id, None)
            if not old or fate == "stored" or new.id in fresh or (row.text, row.given) != (old.text, old.given):
                fresh[new.id] = row
            rows[new.id] = row
            fates.append(fate)
        renewed = numbered(view, fresh.values())
        rows |= {row.id: row for row in renewed if row.id in before}
        lost = view.store.examples.insert([row for row in renewed if row.id not in before])
        lost |= replace_rows(view, before, [rows[id_] for id_, old in before.items() if rows[id_] != old])
        tally.update(fate for new, fate in zip(arrivals, fates, strict=True) if new.id not in lost)
        news += [row for row in renewed if row.id not in lost and not row.deleted]
        arrivals = [new for new in arrivals if new.id in lost]
    return tally, news
