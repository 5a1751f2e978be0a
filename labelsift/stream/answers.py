"""Reading a source as people's answers about examples that are already stored."""

from dataclasses import dataclass, fields

from labelsift.stream.options import ReadOptions
from labelsift.stream.reading import Reading, Source


@dataclass(frozen=True)
class _AnswerOptions(ReadOptions):
    answers = True


def answers_in(source: Source, options: ReadOptions) -> Reading:
    """Its rows need an id or a text, not both, and a `verdict` column comes before any other label."""
    return Reading(source, _AnswerOptions(**{f.name: getattr(options, f.name) for f in fields(options)}), quiet=True)
