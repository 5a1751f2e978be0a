"""The HTML report: one page with nothing outside it."""

import time
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.spatial.distance import squareform

from labelsift.audit.runs import Scores, require_scores
from labelsift.audit.table import consensus
from labelsift.relabel.nights import all_nights, last_good_night
from labelsift.relabel.ranking import Filter, suspects
from labelsift.report import plots
from labelsift.report.causes import causes
from labelsift.report.export import replacing
from labelsift.report.projection import project
from labelsift.report.status import status
from labelsift.store import Store
from labelsift.strings import well_formed
from labelsift.times import iso_time

_SUSPECTS = 500
# The most classes whose names can be read across one page.
_HEAT_CLASSES = 80


def _heat_map(scores: Scores) -> dict[str, Any]:
    """The calibrated joint as counts, for the most confused classes, with those confused together adjacent."""
    names, cells = (
        scores.layout.classes,
        [(i, j, round(share * scores.run.examples)) for i, j, share in scores.layout.joint],
    )
    involved = np.zeros(len(names))
    for i, j, count in cells:
        involved[[i, j]] += count * (i != j)
    shown = np.argsort(-involved, kind="stable")[:_HEAT_CLASSES].tolist()
    place, counts = (
        {number: position for position, number in enumerate(shown)},
        np.zeros((len(shown), len(shown)), int),
    )
    for i, j, count in cells:
        if i in place and j in place:
            counts[place[i], place[j]] = count
    order = leaves_list(
        linkage(squareform(1 / (1 + counts + counts.T), checks=False), "average", optimal_ordering=True)
    )
    counts = counts[np.ix_(order, order)]
    largest = max(1, int((counts - np.diag(counts.diagonal())).max()))
    return {
        "names": [scores.store.renamed(names[shown[i]]) for i in order],
        "rows": [[(count, float(np.sqrt(min(count / largest, 1)))) for count in row] for row in counts.tolist()],
        "largest": largest,
        "left_out": len(names) - len(shown),
    }


def _losses(scores: Scores) -> Any:
    size = len(scores.layout.classes)
    return np.concatenate([-consensus(page, scores.run.models, size).logs[:, 0] for page in scores.pages()])


def write_report(store: Store, path: str | Path) -> None:
    scores, state, night = require_scores(store), status(store), last_good_night(store)
    points = project(scores)
    templates = Environment(
        loader=PackageLoader("labelsift.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["n"] = "{:,}".format
    templates.filters["pct"] = "{:.1%}".format
    page = templates.get_template("page.html").render(
        name=state["store"].rstrip("/").rpartition("/")[2],
        written=str(iso_time(time.time())).replace("T", " ")[:16],
        state=state,
        night=night,
        changed_since=sum(b.size for b in store.ledger.standing.values() if b.time > scores.run.time),
        tracked=plots.tracked_figures(all_nights(store)),
        heat=_heat_map(scores),
        histogram=plots.loss_histogram(_losses(scores)),
        sample_map=points and plots.sample_map(points, list(state["labels"])),
        sample_size=points and len(points.labels),
        causes=causes(store),
        suspects=[suspect.row() for suspect in islice(suspects(store, Filter(), scores), _SUSPECTS)],
    )
    with replacing(path, store) as file:
        file.write(well_formed(page).encode())
