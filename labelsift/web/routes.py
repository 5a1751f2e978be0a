"""What the page can ask. Each route is `POST /api/NAME`, and its JSON body is its function's second argument."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, get_type_hints

from flask import Response, send_file

from labelsift.service.pages import browse, differences, download, example, orders, outline, overview, review, settle
from labelsift.service.pages.visit import Visit


@dataclass(frozen=True)
class Route:
    """A function of the service, and what it takes to call it."""

    answer: Callable[[Visit, Any], object]
    owner_only: bool = False
    # Whether its answer can show what other reviewers said. Asking makes the visitor's second opinions final.
    shows_verdicts: bool = True

    @cached_property
    def body_type(self) -> Any:
        """The type of the function's second argument."""
        return list(get_type_hints(self.answer).values())[1]


def _export(visit: Visit, asked: download.Download) -> Response:
    # The file is whole before it is sent, so that a failure is an error and not a short file. The response closes it.
    file = tempfile.TemporaryFile()  # noqa: SIM115
    name = download.write_download(visit, asked, file)
    file.seek(0)
    return send_file(file, "application/octet-stream", as_attachment=True, download_name=name)


ROUTES = {
    "outline": Route(outline.outline, shows_verdicts=False),
    "questions": Route(review.questions, shows_verdicts=False),
    "verdict": Route(review.verdict, shows_verdicts=False),
    "retract": Route(review.retract, shows_verdicts=False),
    "leave": Route(review.leave, shows_verdicts=False),
    "browse": Route(browse.browse),
    "example": Route(example.example),
    "disagreements": Route(settle.disagreements),
    "overview": Route(overview.overview),
    "people": Route(overview.people),
    "difference_summary": Route(differences.difference_summary),
    "differences": Route(differences.differences),
    "snapshot": Route(differences.snapshot, owner_only=True),
    "relabel": Route(orders.relabel, owner_only=True),
    "undo": Route(orders.undo, owner_only=True),
    "download_choices": Route(download.download_choices, owner_only=True),
    "export": Route(_export, owner_only=True),
}
