"""One module for each labelling tool whose export is recognised without flags."""

from collections.abc import Callable

from labelsift.stream.events import Record
from labelsift.stream.tools import argilla, chat, doccano, label_studio, mturk, prodigy, spacy
from labelsift.stream.tools.tasks import TaskReader, Tool

__all__ = ["RELABELLERS", "TOOLS", "TaskReader", "Tool"]

# Asked in this order: what passes from one tool to another keeps the first one's fields.
TOOLS: tuple[Tool, ...] = (label_studio, mturk, argilla, doccano, prodigy, spacy, chat)
# The tools whose label is more than one cell, and how to give a record another label as its answer to a question.
RELABELLERS: dict[str, Callable[[Record, str, str | None], Record]] = {
    tool.NAME: tool.relabelled for tool in (doccano, prodigy, spacy, chat)
}
