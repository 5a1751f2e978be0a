"""Reviewing together: second opinions, disagreements and progress."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from labelsift.belief.beliefs import Beliefs
from labelsift.belief.sampling import hits, stopped_paying
from labelsift.belief.suspects import Suspect
from labelsift.labels.resolver import last_words
from labelsift.labels.tags import shown
from labelsift.labels.verdicts import Judged, judged
from labelsift.labels.view import LabelView
from labelsift.review.ranking import scored
from labelsift.store.records import Example


def open_cases(view: LabelView, said: Mapping[str, Judged]) -> dict[str, Example]:
    """By id, the examples that have a verdict and want another. A person's `relabel` closes one."""
    wanted = view.store.settings.get().reviewers
    ids = [each.id for each in said.values() if each.is_open(wanted)]
    examples, history = view.examples.by_id(ids), view.history(ids)
    return {
        id_: examples[id_]
        for id_ in ids
        if id_ in examples and examples[id_].text_hash == said[id_].text_hash and None not in last_words(history[id_])
    }


def scored_blind(
    view: LabelView, current: Beliefs | None, examples: Sequence[Example], hidden: Mapping[str, Judged]
) -> list[Suspect]:
    """Those among the `hidden` are as their first reviewer saw them, and scored without what their verdicts taught."""

    blind = [
        view.unjudged(e, hidden[e.id].in_question)
        for e in examples
        if e.id in hidden and hidden[e.id].text_hash == e.text_hash
    ]
    found = {s.example.id: s for s in (scored(view, current, blind, held_out=True) if blind else ())}
    found |= {s.example.id: s for s in scored(view, current, [e for e in examples if e.id not in found])}
    return [found[example.id] for example in examples]


def hidden_from(view: LabelView, reviewer: str) -> dict[str, Judged]:
    """The verdicts that this reviewer may yet be asked to second, with those on their copies."""
    said = judged(view)
    texts = {said[id_].text_hash or id_ for id_ in open_cases(view, said) if reviewer not in said[id_].reviewers}
    return {id_: each for id_, each in said.items() if (each.text_hash or id_) in texts}


def disagreements(view: LabelView, said: Mapping[str, Judged]) -> list[dict[str, Any]]:
    """The examples whose verdicts are tied, oldest first."""
    tied = open_cases(view, {id_: each for id_, each in said.items() if not each.action})
    history = view.history(tied)
    return [
        {
            "id": id_,
            "text": example.text,
            "label": shown(said[id_].in_question),
            "verdicts": [
                {"reviewer": reviewer, "action": change.action, "label": shown(view.name(change.label))}
                for reviewer, change in last_words(history[id_]).items()
            ],
        }
        for id_, example in tied.items()
    ]


def team_progress(view: LabelView, said: Mapping[str, Judged]) -> dict[str, Any]:
    """It counts questions: the copies that a verdict covered add nothing."""
    seen, waiting, found = [each for each in said.values() if each.seen], open_cases(view, said), hits(view, said)
    tied = sum(not said[id_].action for id_ in waiting)
    verdicts = Counter(name for each in seen for name in each.reviewers)
    return {
        "done": len(seen) - len(waiting),
        "target": view.store.settings.get().target,
        "second_opinions": len(waiting) - tied,
        "disagreements": tied,
        "reviewers": [{"name": name, "verdicts": count} for name, count in verdicts.most_common()],
        "hits": found[-1_000:],
        "stopped_paying": stopped_paying(found),
    }
