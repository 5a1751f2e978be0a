"""Auditing the data set as a whole."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from labelsift.audit.findings.duplicates import DEFAULT_SIMILARITY
from labelsift.audit.findings.listing import KINDS, KINDS_NEEDING_SCORES, Finding, Findings
from labelsift.belief.beliefs import warn_if_stale
from labelsift.belief.scores import latest_scores, require_scores
from labelsift.labels.held_out import held_out_set
from labelsift.labels.view import LabelView

log = logging.getLogger(__name__)


def plural_of(kind: str) -> str:
    """A kind of finding's name for several."""
    return "missing classes" if kind == "missing-class" else f"{kind}s"


def _counts_text(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {kind if count == 1 else plural_of(kind)}" for kind, count in counts.items())


def list_findings(
    view: LabelView, kinds: Sequence[str], count: int | None, similarity: float = DEFAULT_SIMILARITY
) -> Iterator[Finding]:
    """The findings of these kinds, or of all: by kind, the worst first. The kinds share `count` evenly."""
    scores = require_scores(view.store) if set(kinds) & set(KINDS_NEEDING_SCORES) else latest_scores(view.store)
    if not scores and not kinds:
        log.warning("outliers and overlaps need scores: run `labelsift audit`")
    warn_if_stale(view)
    found = Findings(held_out_set(view), scores, similarity)
    counts = found.counts(kinds or [kind for kind in KINDS if scores or kind not in KINDS_NEEDING_SCORES])
    turns = (kind for turn in range(max(counts.values())) for kind in counts if turn < counts[kind])
    shares = Counter(islice(turns, count or None))
    more = f"; {shares.total():,} are listed, and -n 0 lists all" if shares.total() < sum(counts.values()) else ""
    log.info("found %s%s", _counts_text(counts), more)
    return (row for kind in counts for row in found.rows(kind, shares[kind]))
