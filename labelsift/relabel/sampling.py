"""The random sample of examples, and what its verdicts say about all the rest."""

import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from labelsift.audit.metrics import wilson
from labelsift.relabel.verdicts import Judged
from labelsift.store import Author, Example, Store
from labelsift.store.examples import BLOCK

# A verdict stops speaking for the store once rules and models have changed this share of it since.
_MOST_CHANGED = 0.01
_FEWEST_VERDICTS = 10


@dataclass(frozen=True)
class Estimate:
    """How many wrong labels remain, with a 95% interval."""

    remaining: int
    low: int
    high: int
    sample: int
    wrong_in_sample: int


def draws(store: Store) -> dict[str, float]:
    """When each example was drawn, the earliest first."""
    return dict(sorted(store.documents.read_all("draw", float).items(), key=lambda item: (item[1], item[0])))


def _uniform(store: Store, count: int, rng: np.random.Generator) -> list[int]:
    """The seqs of labelled examples, each as likely as any other, with repeats."""
    blocks = sorted(store.examples.block_counts().items())
    sizes = np.array([sum(n for label, dropped, n in counts if label and not dropped) for _, counts in blocks])
    chosen = rng.choice([block for block, _ in blocks], count, p=sizes / sizes.sum())
    seqs = np.zeros(count, np.int64)
    for block in np.unique(chosen).tolist():
        rows = store.backend.between(block * BLOCK, (block + 1) * BLOCK, ["seq", "given", "correction", "dropped"])
        members = [seq for seq, given, correction, dropped in rows if (given or correction) and not dropped]
        seqs[chosen == block] = rng.choice(members or [0], (chosen == block).sum())
    return [int(seq) for seq in seqs]


def random_examples(store: Store, count: int, answered: Collection[str]) -> list[Example]:
    """Examples to ask about: first those drawn before and still unanswered, then new draws.

    Draws are from all examples. One that has a verdict already joins the sample without being asked
    again; leaving it out would bias the sample, since doubtful examples are reviewed first.
    """
    drawn = draws(store)
    waiting = store.examples.by_id(id_ for id_ in drawn if id_ not in answered)
    asked = [e for id_ in drawn if (e := waiting.get(id_)) and not e.dropped and not e.reviewed][:count]
    labelled, now = store.counts().labelled, time.time()
    new: dict[str, bytes] = {}
    for attempt in range(20):
        if len(asked) >= count or len(drawn) + len(new) >= labelled:
            break
        rng = np.random.default_rng([store.settings().seed, len(drawn), attempt])
        seqs = _uniform(store, (count - len(asked)) * (1 + attempt**2), rng)
        examples = store.examples.by_seq(seqs)
        for example in (examples[seq] for seq in seqs if seq in examples):
            if len(asked) < count and example.id not in drawn and example.id not in new:
                new[example.id] = str(now + len(new) * 1e-6).encode()
                asked += [] if example.id in answered or example.reviewed else [example]
    store.backend.put("draw", new)
    return asked


def estimate(store: Store, said: Mapping[str, Judged]) -> Estimate | None:
    """Wilson's interval for the wrong labels before any person's change, less those that people have fixed."""
    ledger, labelled = store.ledger, store.counts().labelled
    since, changed = 0.0, 0
    for batch in reversed(ledger.standing.values()):
        changed += batch.size * (batch.author != Author.PERSON)
        if changed > _MOST_CHANGED * labelled:
            since = batch.time
            break
    ordered = [
        number for number, batch in ledger.standing.items() if batch.author == Author.PERSON and batch.kind != "verdict"
    ]
    wrong = {
        c.id: c.action == "label" and store.renamed(c.label) != store.renamed(c.previous)
        for c in ledger.of_batches(ordered)
    }
    wrong |= {id_: each.was_wrong for id_, each in said.items() if each.action}

    def answered_at(id_: str) -> float:
        return ledger.batches[said[id_].first.batch].time if id_ in said else 0.0

    sample = [
        wrong[id_] for id_, drawn in draws(store).items() if id_ in wrong and max(drawn, answered_at(id_)) > since
    ]
    if len(sample) < _FEWEST_VERDICTS:
        return None
    fixed = len(store.examples.find("id", [id_ for id_, was_wrong in wrong.items() if was_wrong]))
    shares = (sum(sample) / len(sample), *wilson(sum(sample), len(sample)))
    remaining, low, high = (max(0, round(share * labelled) - fixed) for share in shares)
    return Estimate(remaining, low, high, len(sample), sum(sample))


def hits(store: Store, said: Mapping[str, Judged]) -> list[bool]:
    """For each example that was reviewed for being doubted, in order: whether its label was wrong."""
    drawn = draws(store)
    return [each.was_wrong for id_, each in said.items() if each.shown and each.action and id_ not in drawn]
