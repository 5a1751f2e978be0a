"""One module for each labelling tool whose export is recognised without flags."""

from labelsift.stream.tools import argilla, doccano, label_studio, mturk, prodigy, spacy
from labelsift.stream.tools.tasks import TaskReader, Tool

__all__ = ["TOOLS", "TaskReader", "Tool"]

# Asked in this order: what passes from one tool to another keeps the first one's fields.
TOOLS: tuple[Tool, ...] = (label_studio, mturk, argilla, doccano, prodigy, spacy)
