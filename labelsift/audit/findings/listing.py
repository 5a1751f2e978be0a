"""The findings of a store as rows, by kind."""

import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from labelsift.audit.findings.duplicates import DEFAULT_SIMILARITY, Duplicates, Pair
from labelsift.audit.findings.outliers import outlier_scores
from labelsift.audit.findings.overlaps import overlapping
from labelsift.audit.inputs import inputs_for
from labelsift.audit.options import AuditOptions
from labelsift.base.arrays import Array, positions_in
from labelsift.base.chunks import chunked
from labelsift.base.errors import LabelsiftError, chosen
from labelsift.belief.corpus import Corpus, load_corpus
from labelsift.belief.scores import Scores
from labelsift.belief.table import consensus
from labelsift.labels.held_out import HeldOutSet
from labelsift.labels.tags import is_tag_set, shown
from labelsift.models.probabilities import Probabilities
from labelsift.store.examples import BLOCK

_PAGES_COMPARED = 8
KINDS = ("leak", "near-duplicate", "outlier", "overlap")
FINDING_FIELDS = ("kind", "score", "id", "other_id", "label", "other_label", "why", "group", "text", "other_text")


class Findings:
    """Without scores there are no outliers and no overlaps."""

    def __init__(
        self,
        frozen: HeldOutSet,
        scores: Scores | None,
        similarity: float = DEFAULT_SIMILARITY,
        corpus: Corpus | None = None,
    ) -> None:
        if not 0.6 <= similarity <= 1:
            raise LabelsiftError("--similarity is a share from 0.6 to 1, such as 0.8")
        self._view, self._frozen, self._scores, self._similarity = frozen.view, frozen, scores, similarity
        self._given = corpus
        self._found: dict[str, list[Any]] = {}

    @cached_property
    def _corpus(self) -> Corpus:
        return self._given or load_corpus(self._view).hashed_if_few()

    @cached_property
    def _duplicates(self) -> Duplicates:
        return Duplicates(self._corpus, np.isin(self._corpus.seqs, self._frozen.seqs), self._similarity)

    def _consensus(self, scores: Scores) -> Iterator[Probabilities]:
        return (consensus(page, scores.run.models, len(scores.layout.classes)) for page in scores.pages())

    def _outliers(self, scores: Scores) -> list[tuple[Pair, None]]:
        keys, sureness = (
            scores.columns("seq", "doubt"),
            np.concatenate([p.logs.max(1) for p in self._consensus(scores)]),
        )
        places = positions_in(keys["seq"], self._corpus.seqs)
        corpus = self._corpus.take(known := np.flatnonzero(places >= 0))

        def vectors(some: Corpus) -> Array:
            return inputs_for(self._view, some, AuditOptions(models=("linear",)), scores.layout.embed, keep=False)[
                "vectors"
            ]

        embed = vectors if scores.layout.embed and "linear" in scores.run.models else None
        found = outlier_scores(corpus, keys["doubt"][places[known]], sureness[places[known]], embed)
        rows = np.argsort(-found, kind="stable")[: (found > 0).sum()]
        settled = {e.seq for e in self._view.examples.find("seq", corpus.seqs[rows].tolist()) if e.reviewed}
        return [(Pair(known[i], -1, found[i], "fits no class"), None) for i in rows if corpus.seqs[i] not in settled]

    def _overlaps(self, scores: Scores) -> list[dict[str, Any]]:
        names = self._view.names(scores.layout.classes)
        if is_tag_set(names[0]):  # Tags may overlap as they like.
            return []
        p = Probabilities.joined(list(islice(self._consensus(scores), _PAGES_COMPARED)))
        return [
            {"score": score, "label": names[small], "other_label": names[large]}
            | {"why": shlex.join(["labelsift", "labels", "merge", names[small], names[large]])}
            for small, large, score in overlapping(p)
            if names[small] != names[large]
        ]

    def _of_kind(self, kind: str) -> list[Any]:
        finders: dict[str, Callable[[], list[Any]]] = {
            "leak": lambda: [(pair, None) for pair in self._duplicates.leaks()],
            "near-duplicate": lambda: self._duplicates.near(),
            "outlier": lambda: self._outliers(self._scores) if self._scores else [],
            "overlap": lambda: self._overlaps(self._scores) if self._scores else [],
        }
        if kind not in self._found:
            self._found[kind] = chosen(finders, kind, "kind of finding")()
        return self._found[kind]

    def counts(self, kinds: Iterable[str] = KINDS) -> dict[str, int]:
        return {kind: len(self._of_kind(kind)) for kind in kinds}

    def rows(self, kind: str, count: int | None = None) -> Iterator[dict[str, Any]]:
        """The worst first."""
        for chunk in chunked(self._of_kind(kind)[:count], BLOCK):
            for row in chunk if kind == "overlap" else self._of_examples(chunk):
                yield dict.fromkeys(FINDING_FIELDS) | row | {"kind": kind, "score": round(float(row["score"]), 6)}

    def _of_examples(self, found: Sequence[tuple[Pair, int | None]]) -> Iterator[dict[str, Any]]:
        view, seqs = self._view, self._corpus.seqs
        examples = view.examples.by_seq(int(seqs[place]) for pair, _ in found for place in pair[:2])
        for pair, group in found:
            row = {"score": pair.score, "why": pair.why, "group": group}
            for prefix, place in (("", pair.row), ("other_", pair.other)):
                if place >= 0 and (example := examples.get(int(seqs[place]))):
                    values = {"id": example.id, "text": example.text, "label": shown(view.label(example))}
                    row |= {prefix + name: value for name, value in values.items()}
            if "id" in row:  # Unless it has been deleted meanwhile.
                yield row
