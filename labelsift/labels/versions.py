"""What becomes of an example when its id arrives again: a new version, a vote, or nothing."""

import json
from collections import Counter
from typing import Literal

from labelsift.base.strings import stable_hash
from labelsift.labels.held_out import is_test_split
from labelsift.labels.lines import origin_after
from labelsift.store.records import DECIDED, Example

Fate = Literal["stored", "updated", "votes", "already_there", "deleted"]


def cast_votes(annotator: str | None, votes: str | None, given: str | None) -> dict[str, str]:
    """Each named annotator's label, from an example's columns of these names."""
    return dict(json.loads(votes)) if votes else {annotator: given} if annotator and given else {}


def votes_of(example: Example) -> dict[str, str]:
    return cast_votes(example.annotator, example.votes, example.given)


def _fingerprint(text: str, label: str | None, annotator: str | None = None) -> str:
    return f"{stable_hash(f'{annotator}|{label}|{text}' if annotator else f'{label}|{text}'):x}"


def _was_seen(old: Example, fingerprint: str) -> bool:
    return fingerprint in (old.seen or "").split()


def _seen(old: Example, *fingerprints: str) -> str | None:
    return " ".join(dict.fromkeys([*(old.seen or "").split(), *fingerprints])) or None


def supersedes(new: Example, old: Example) -> bool:
    """Whether `new` becomes the current version: by the source's edit time, or else by arriving unseen."""
    if old.deleted or (new.text, new.given) == (old.text, old.given):
        return False
    if new.edited is not None and old.edited is not None and new.edited != old.edited:
        return new.edited > old.edited
    if new.given is None and new.text == old.text:
        return False  # Read again without its label, as when --label is forgotten.
    return not _was_seen(old, _fingerprint(new.text, new.given))


def _with_vote(new: Example, old: Example, votes: dict[str, str]) -> tuple[Example, Fate]:
    annotator, label = str(new.annotator), new.given
    if not label or votes.get(annotator) == label or _was_seen(old, _fingerprint(old.text, label, annotator)):
        return _enriched(old, new), "already_there"
    replaced = [_fingerprint(old.text, votes[annotator], annotator)] if annotator in votes else []
    votes = dict(sorted((votes | {annotator: label}).items()))
    tally = Counter(votes.values())
    # A hash settles a tie, so that neither the order of arrival nor the alphabet favours a label.
    given = max(tally, key=lambda name: (tally[name], stable_hash(f"{old.id}|{name}")))
    now = _enriched(old, new)._replace(given=given, annotator=None, votes=json.dumps(votes), seen=_seen(old, *replaced))
    return now, "updated" if replaced else "votes"


def _enriched(old: Example, new: Example) -> Example:
    """The same version again may bring what was not asked for the first time."""
    if new.fields and new.fields != old.fields:
        known = json.loads(old.fields or "{}")
        if added := {name: value for name, value in json.loads(new.fields).items() if name not in known}:
            old = old._replace(fields=json.dumps(known | added))
    if new.edited is not None and new.edited > (old.edited or 0):
        old = old._replace(edited=new.edited)
    # A row may join a test split later, and an old file must not take it out again.
    split = new.split if is_test_split(new.split) and not is_test_split(old.split) else old.split or new.split
    annotator = old.annotator or (new.annotator if not old.votes and new.given else None)
    return old._replace(group=old.group or new.group, split=split, annotator=annotator)


def merged(new: Example, old: Example) -> tuple[Example, Fate]:
    """The row once `new` has arrived. It keeps the old `seq` and decision, which are the caller's to renew."""
    row, fate = _merged(new, old)
    voted = row.votes is not None and row.votes != old.votes
    origin = origin_after(new, old, voted=voted, replaced=fate == "updated")
    return row if origin == row.origin else row._replace(origin=origin), fate


def _merged(new: Example, old: Example) -> tuple[Example, Fate]:
    votes = votes_of(old)
    same_text = new.text == old.text or new.text_hash == old.text_hash != 0
    if new.annotator and same_text and votes.keys() - {new.annotator}:
        return _with_vote(new, old, votes)
    # An annotator's old label is no news, though it was never the majority's.
    if supersedes(new, old) and not (
        new.annotator and _was_seen(old, _fingerprint(new.text, new.given, new.annotator))
    ):
        cast = [_fingerprint(old.text, label, annotator) for annotator, label in votes.items()]
        seen = _seen(old, _fingerprint(old.text, old.given), *cast)
        kept = {name: getattr(old, name) for name in ("seq", "touched", "revision", *DECIDED)}
        return new._replace(seen=seen, split=new.split or old.split, **kept), "updated"
    return _enriched(old, new) if (new.text, new.given) == (old.text, old.given) else old, "already_there"
