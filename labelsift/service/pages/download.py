"""The owner's download of the cleaned data set."""

import re
from dataclasses import dataclass
from typing import IO, Literal, TypedDict

from labelsift.base.errors import LabelsiftError
from labelsift.service import exporting
from labelsift.service.pages.visit import NoOptions, Visit


class DownloadChoices(TypedDict):
    """Why the data cannot be given back as it came in, or None if it can."""

    as_input_obstacle: str | None


def download_choices(visit: Visit, options: NoOptions) -> DownloadChoices:
    """Tell the page which format to offer first. This reads every example, once for each change to the store."""

    def obstacle() -> str | None:
        try:
            exporting.as_input(visit.view, None, format_=None, changes=False, where=())
        except LabelsiftError as error:
            return str(error)
        return None

    version = visit.view.examples.seqs.get(), visit.view.counts()
    return {"as_input_obstacle": visit.cached("as input", version, obstacle)}


@dataclass(frozen=True)
class Download:
    """With `changes`, only the rows that changed are written, and `as-input` means CSV."""

    format: Literal["as-input", "csv", "xlsx", "jsonl", "parquet"] = "as-input"
    changes: bool = False


def _suffix(name: str) -> str:
    """A file name's suffix, without that of any compression: the download is never compressed."""
    found = re.search(r"(\.[a-z0-9]+?)(\.(gz|bz2|xz|zst|zip))?$", name.lower())
    return found[1] if found else ""


def write_download(visit: Visit, asked: Download, file: IO[bytes]) -> str:
    """Write the data to `file`, and return a name to save it under."""
    view = visit.view
    if asked.format == "as-input" and not asked.changes:
        own = exporting.as_input(view, None, format_=None, changes=False, where=())
        exporting.write_as_input(view, own, file)
        return f"cleaned{_suffix(own.shape.name)}"
    format_ = "csv" if asked.format == "as-input" else asked.format
    exporting.write_table(view, exporting.exported(view, changes=asked.changes, where=()), format_, file)
    return f"{'changes' if asked.changes else 'cleaned'}.{format_}"
