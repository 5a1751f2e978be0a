"""Findings that a person has looked at and accepted, so that they are not listed again."""

import time
from collections.abc import Iterable, Sequence

from labelsift.audit.findings.fingerprints import row_fingerprint
from labelsift.labels.view import LabelView
from labelsift.store.job_records import Acceptance

# These are about classes, and name no example.
KINDS_OF_CLASSES = ("overlap", "missing-class")


def name_of_classes(label: object, other_label: object) -> str:
    """What stands in for an id in a finding about classes: its two labels, as its row shows them."""
    return f"{label} {other_label}"


def _key(kind: str, name: str) -> str:
    return f"{kind} {name}"


def _fingerprints(view: LabelView, kind: str, names: Sequence[str]) -> dict[str, str]:
    """Of the named examples as they are now. One that is gone has none."""
    if kind in KINDS_OF_CLASSES:
        return dict.fromkeys(names, "")
    return {example.id: row_fingerprint(example, view.label(example)) for example in view.examples.find("id", names)}


def standing_acceptances(view: LabelView, kind: str) -> dict[str, Acceptance]:
    """By the example's id or `name_of_classes`, the acceptances of one kind whose row has not changed since."""
    prefix, stored = _key(kind, ""), view.store.accepted_findings.read()
    of_kind = {key.removeprefix(prefix): each for key, each in stored.items() if key.startswith(prefix)}
    now = _fingerprints(view, kind, list(of_kind))
    return {name: each for name, each in of_kind.items() if now.get(name) == each.fingerprint}


def record_acceptances(view: LabelView, kind: str, other_ids: dict[str, str | None], by: str, reason: str) -> None:
    """Accept the findings that the keys of `other_ids` name. Its values are their other examples."""
    acceptances = {
        _key(kind, name): Acceptance(fingerprint, other_ids[name], by, reason, time.time())
        for name, fingerprint in _fingerprints(view, kind, list(other_ids)).items()
    }
    view.store.accepted_findings.put(acceptances)


def discard_acceptances(view: LabelView, kind: str, names: Iterable[str]) -> None:
    """List these findings again."""
    view.store.accepted_findings.discard(_key(kind, name) for name in names)
