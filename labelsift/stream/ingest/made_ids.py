"""Recognising the rows of a file without ids when it is read again with other columns.

Such a row gets an id from its content, so naming one more column, such as `--split`, would give it another id and
double the store. The row keeps its earlier id if a file of its name has brought a row that differs only in what
one of the two readings left out.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain
from operator import attrgetter

from labelsift.base.cleaning import PAIR_SEPARATOR, text_hash
from labelsift.labels.view import LabelView
from labelsift.store.records import Arrival, StoredExample

_MADE_ID = re.compile(r"[0-9a-f]{16}(?:-\d+)?")
_MAY_BE_LEFT_OUT = attrgetter("text_pair", "group", "split", "time", "annotator", "given")


def _is_same_row(new: Arrival, old: Arrival) -> bool:
    pairs = zip(_MAY_BE_LEFT_OUT(new), _MAY_BE_LEFT_OUT(old), strict=True)
    return (new.source, new.text) == (old.source, old.text) and all(a == b or None in (a, b) for a, b in pairs)


class EarlierIds:
    """For one reading of one source. No two of its rows get one earlier row's id."""

    def __init__(self, view: LabelView, id_prefix: str) -> None:
        self._view, self._prefix = view, id_prefix
        self._last_seq = view.store.examples.seqs.get()
        # The (id, annotator) of the earlier rows that this reading has met.
        self._met: set[int] = set()

    def _earlier_rows(self, arrivals: Sequence[Arrival]) -> dict[str, list[Arrival]]:
        """By text, oldest first."""
        examples = self._view.store.examples
        examples.index_texts()
        # An earlier reading may have left out the second text, and so have another hash.
        hashes = {
            text_hash(clean) for each in arrivals for clean in (each.clean, each.clean.partition(PAIR_SEPARATOR)[0])
        }
        ids = [id_ for (id_,) in examples.columns_of("text_hash", hashes, ["id"]) if self._is_made(id_)]
        rows = [row for row in examples.stored(ids).values() if isinstance(row, StoredExample)]
        by_text = defaultdict(list)
        for each in sorted(chain.from_iterable(self._view.arrivals(rows).values()), key=attrgetter("seq")):
            if each.seq <= self._last_seq:
                by_text[each.text].append(each)
        return by_text

    def _is_made(self, id_: str) -> bool:
        return id_.startswith(self._prefix) and bool(_MADE_ID.fullmatch(id_, len(self._prefix)))

    def applied(self, arrivals: Sequence[Arrival]) -> list[Arrival]:
        """These arrivals, all of which have made ids, with earlier ids where they had any."""
        known, result = self._view.store.examples.stored(each.id for each in arrivals), []
        earlier = self._earlier_rows([each for each in arrivals if each.id not in known])
        self._met.update(
            _row_key(each.id, name) for each in arrivals if each.id in known for name in (None, each.annotator)
        )
        for new in arrivals:
            same = (old for old in earlier.get(new.text, ()) if new.id not in known and _is_same_row(new, old))
            if old := next((old for old in same if _row_key(old.id, old.annotator) not in self._met), None):
                self._met.update(_row_key(old.id, name) for name in (None, old.annotator, new.annotator))
            result.append(new._replace(id=old.id) if old else new)
        return result


def _row_key(id_: str, annotator: str | None) -> int:
    """A hash takes a fraction of the memory of the pair."""
    return hash((id_, annotator))
