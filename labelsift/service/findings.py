"""Auditing the data set as a whole."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from labelsift.audit.findings.duplicates import DEFAULT_SIMILARITY
from labelsift.audit.findings.listing import KINDS, Findings
from labelsift.belief.beliefs import warn_if_stale
from labelsift.belief.scores import latest_scores, require_scores
from labelsift.labels.view import LabelView
from labelsift.nightly.gold import held_out_set

log = logging.getLogger(__name__)


def findings_text(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {kind}{'s' * (count != 1)}" for kind, count in counts.items())


def list_findings(
    view: LabelView, kinds: Sequence[str], count: int | None, similarity: float = DEFAULT_SIMILARITY
) -> Iterator[dict[str, Any]]:
    """By kind, the worst first. The kinds share `count` evenly."""
    scores = latest_scores(view.store)
    if not scores and {"outlier", "overlap"} & set(kinds):
        require_scores(view.store)
    if not scores and not kinds:
        log.warning("outliers and overlaps need scores: run `labelsift audit`")
    warn_if_stale(view)
    found = Findings(held_out_set(view), scores, similarity)
    counts = found.counts(kinds or KINDS[: None if scores else 2])
    turns = (kind for turn in range(max(counts.values())) for kind in counts if turn < counts[kind])
    shares = Counter(islice(turns, count or None))
    more = f"; {shares.total():,} are listed, and -n 0 lists all" * (shares.total() < sum(counts.values()))
    log.info("found %s%s", findings_text(counts), more)
    return (row for kind in counts for row in found.rows(kind, shares[kind]))
