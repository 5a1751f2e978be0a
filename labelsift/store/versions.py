"""Adding what a source sends: new examples, new versions of known ones, and deletions.

Every step is safe to repeat and to run beside another ingester.
"""

import json
import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

from labelsift.store.core import Store
from labelsift.store.records import Example
from labelsift.store.vectors import forget_vectors
from labelsift.strings import stable_hash

Fate = Literal["stored", "updated", "already_there", "deleted"]


def _fingerprint(example: Example) -> str:
    return f"{stable_hash(f'{example.given}|{example.text}'):x}"


def supersedes(new: Example, old: Example) -> bool:
    """Whether `new` becomes the current version: by the source's edit time, or else by arriving unseen."""
    if old.deleted or (new.text, new.given) == (old.text, old.given):
        return False
    if new.edited is not None and old.edited is not None and new.edited != old.edited:
        return new.edited > old.edited
    if new.given is None and new.text == old.text:
        return False  # Read again without its label, as when --label is forgotten.
    return _fingerprint(new) not in (old.seen or "").split()


def _merged(new: Example, old: Example) -> Example:
    if supersedes(new, old):
        return new._replace(
            seen=f"{old.seen or ''} {_fingerprint(old)}".strip(),
            correction=old.correction,
            decided_by=old.decided_by,
            reviewed=old.reviewed and int(new.text_hash == old.text_hash),
            dropped=old.dropped,
        )
    if old.deleted or (new.text, new.given) != (old.text, old.given):
        return old
    # The same version again may bring a group or fields that were not asked for the first time.
    if new.fields and new.fields != old.fields:
        known = json.loads(old.fields or "{}")
        if added := {name: value for name, value in json.loads(new.fields).items() if name not in known}:
            old = old._replace(fields=json.dumps(known | added))
    if new.edited is not None and new.edited > (old.edited or 0):
        old = old._replace(edited=new.edited)
    return old._replace(group=new.group) if old.group is None and new.group else old


def _merge_known(store: Store, arrivals: Sequence[Example]) -> tuple[list[Fate], bool]:
    before = store.examples.by_id((example.id for example in arrivals), deleted=True)
    # Retention may have removed an example since its id was found taken.
    gone = [example for example in arrivals if example.id not in before]
    store.examples.insert(gone)
    after = dict(before)
    fates: list[Fate] = []
    for new in arrivals:
        old = after.get(new.id, new)
        after[new.id] = _merged(new, old)
        fates.append("deleted" if old.deleted else "already_there" if after[new.id].seq == old.seq else "updated")
    pairs = [(old, after[id_]) for id_, old in before.items() if after[id_] != old]
    forget_vectors(store, [old.text_hash for old, new in pairs if old.text_hash != new.text_hash])
    done = store.examples.replace(pairs) and not gone
    if corrected := [old.id for old, _ in pairs if old.decided_by]:
        store.ledger.refresh()
        store.ledger.settle(corrected)
    return fates, done


def add_versions(store: Store, arrivals: Sequence[Example]) -> tuple[Counter[Fate], list[Example]]:
    """Store examples that have their `seq`. Returns what became of them, and those that were news."""
    taken = store.examples.insert(arrivals)
    tally: Counter[Fate] = Counter({"stored": len(arrivals) - len(taken)})
    if not taken:
        return tally, list(arrivals)
    known = [arrivals[position] for position in taken]
    fates, done = _merge_known(store, known)
    while not done:
        _, done = _merge_known(store, known)
    tally.update(fates)
    stale = {example.seq for example, fate in zip(known, fates, strict=True) if fate != "updated"}
    return tally, [example for example in arrivals if example.seq not in stale]


def add_aliases(store: Store, aliases: Mapping[str, str]) -> None:
    """Remember other ids by which a source may later delete these examples."""
    if aliases:
        store.backend.put("alias", {alias: id_.encode() for alias, id_ in aliases.items()})


def deleted_among(store: Store, ids: Iterable[str]) -> set[str]:
    return {id_ for id_, deleted in store.backend.find("id", list(set(ids)), ["id", "deleted"]) if deleted}


def delete(store: Store, ids: Sequence[str], prefixes: Sequence[str] = ()) -> None:
    """Blank these examples, and all whose id starts with one of the prefixes.

    The blank keeps the id, so that a post which comes late, or comes again, stays out.
    """
    targets = [*prefixes, *ids, *(id_.decode() for id_ in store.backend.get("alias", ids).values())]
    targets += [id_ for prefix in prefixes for id_ in store.backend.ids_under(prefix)]
    if not targets:
        return
    first, now = store.documents.reserve("seq", len(targets)), time.time()
    blanks = [Example(first + i, id_, arrived=now, deleted=1) for i, id_ in enumerate(targets)]
    present = [targets[position] for position in store.examples.insert(blanks)]
    while doomed := store.examples.find("id", present):
        forget_vectors(store, [example.text_hash for example in doomed])
        store.examples.replace([(old, Example(old.seq, old.id, arrived=now, deleted=1)) for old in doomed])
