"""How often each language model's answers are right, as `annotators` and the review screens give it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from labelsift.belief.beliefs import Beliefs
from labelsift.belief.reliability import Rating, RatingTally
from labelsift.labels.answers import standing_answers
from labelsift.labels.resolver import text_key
from labelsift.labels.view import LabelView
from labelsift.store.records import Example


class JudgeRating(NamedTuple):
    """A language model's record. An abstention is an answer that is no label."""

    rating: Rating
    abstentions: int


def class_chances(
    view: LabelView, beliefs: Beliefs | None, examples: Sequence[Example]
) -> Iterator[Mapping[str, float]]:
    """For each example, the chance of each class: by a person's word if there is one, and else by the belief."""
    chances = beliefs.chances(examples) if beliefs and not beliefs.is_blind_guess else {}
    for example, resolution in zip(examples, view.resolutions(examples), strict=True):
        if not example.reviewed:
            yield chances.get(example.seq, {})
        else:
            yield {} if example.dropped or resolution.ambiguous else {str(view.label(example)): 1.0}


def judge_ratings(view: LabelView, beliefs: Beliefs | None) -> dict[str, JudgeRating]:
    """By the language model's name. Each text counts once, however many copies it has."""
    ratings = {}
    for name, answers in standing_answers(view).items():
        found, tally = view.examples.by_id(answer.id for answer in answers.values()), RatingTally()
        current = [
            (found[a.id], a.label) for key, a in answers.items() if a.id in found and text_key(found[a.id]) == key
        ]
        truths = class_chances(view, beliefs, [example for example, _ in current])
        for (_, label), truth in zip(current, truths, strict=True):
            tally.add(label, truth)
        ratings[name] = JudgeRating(tally.rating(), sum(label is None for _, label in current))
    return ratings
