"""The owner's download of the cleaned data set."""

from dataclasses import dataclass
from typing import IO, Literal, TypedDict

from labelsift.base.errors import LabelsiftError
from labelsift.labels.filters import Where
from labelsift.report.as_input import AsInput
from labelsift.service import exporting
from labelsift.service.pages.visit import NoOptions, Visit


class DownloadChoices(TypedDict):
    """Why the data cannot be given back as it came in, or None if it can."""

    as_input_obstacle: str | None


def download_choices(visit: Visit, options: NoOptions) -> DownloadChoices:
    """Tell the page which format to offer first. This reads every example, once for each change to the store."""

    def obstacle() -> str | None:
        try:
            AsInput(visit.view, Where(), None)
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


def write_download(visit: Visit, asked: Download, file: IO[bytes]) -> str:
    """Write the data to `file`, and return a name to save it under."""
    if asked.format != "as-input":
        options = exporting.ExportOptions(asked.format, changes=asked.changes)
    elif asked.changes:
        options = exporting.ExportOptions("csv", changes=True)
    else:
        options = exporting.ExportOptions(as_input=True)
    ending = exporting.export(visit.view, file, options)
    return f"{'changes' if asked.changes else 'cleaned'}{ending}"
