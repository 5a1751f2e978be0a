"""Tags as classes. A model asks of each tag whether it applies, and a set is as probable as all its answers."""

from collections.abc import Sequence

import numpy as np

from labelsift.base.arrays import Array, log_softmax
from labelsift.labels.tags import is_tag_set, tags_of
from labelsift.models.probabilities import Probabilities

# Of the log-probability, for each tag by which a set differs from the label, when choosing the sets to keep.
_DISTANCE = 3


def membership(classes: Sequence[str]) -> Array | None:
    """(classes, tags) 1 where a class has the tag. None unless the classes are sets of tags."""
    if not any(map(is_tag_set, classes)):
        return None
    column = {tag: place for place, tag in enumerate(sorted({tag for name in classes for tag in tags_of(name)}))}
    members = np.zeros((len(classes), len(column)), np.float32)
    for row, name in enumerate(classes):
        members[row, [column[tag] for tag in tags_of(name)]] = 1
    return members


def over_sets(log_odds: Array, prior: Array, members: Array, labels: Array) -> Probabilities:
    """From (examples, tags) log-odds and each set's log-prior.

    Beside the likeliest set, those are kept that the label may be a slip for.
    """
    logs = log_softmax(log_odds.astype(np.float32) @ members.T + prior.astype(np.float32))
    merit, rows = logs - _DISTANCE * (members.sum(1) - 2 * members[labels] @ members.T), np.arange(len(logs))
    merit[rows, logs.argmax(1)] = 1e9
    classes = Probabilities.from_logs(merit, labels).classes
    return Probabilities(classes, np.take_along_axis(logs, classes.astype(np.intp), 1), len(members))
