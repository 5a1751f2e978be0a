"""The report's plots, as SVG whose text the browser draws, so that every script has a font."""

import io
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from labelsift.audit.detectors.mixture import fit_mixture
from labelsift.base.arrays import Array
from labelsift.store.job_records import Night

_INK, _BLUE, _AMBER, _RED, _GREY = "#1d2733", "#2563a8", "#d08a00", "#c0392b", "#aab2bd"
_PALETTE = ("#4e79a7", "#f28e2b", "#59a14f", "#e15759", "#b07aa1", "#76b7b2", "#edc948", "#9c755f", "#ff9da7")
_STYLE: Any = {
    "svg.fonttype": "none", "text.parse_math": False, "font.size": 9.5, "font.family": "sans-serif",
    "axes.spines.top": False, "axes.spines.right": False, "axes.edgecolor": _GREY, "axes.titlesize": 10,
    "axes.titlelocation": "left", "text.color": _INK, "legend.frameon": False,
}  # fmt: skip
_FIGURES = {
    "agreement": "Agreement with the current labels (no proof of better labels)",
    "verdict_accuracy": "Accuracy on random verdicts",
    "gold_accuracy": "Accuracy on the gold file",
    "gold_macro_f1": "Macro-F1 on the gold file",
    "test_split_accuracy": "Accuracy on the test split, whose own labels may be wrong",
}
_ROUNDS_SHOWN = 16


def _svg(height: float, draw: Callable[[Figure], None]) -> str:
    # Matplotlib warns of glyphs that its own fonts lack, and those are not the fonts that will be used.
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings(action="ignore"):
        figure, file = Figure(figsize=(10.5, height), layout="constrained"), io.StringIO()
        draw(figure)
        figure.savefig(file, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return file.getvalue()[file.getvalue().index("<svg") :]


def tracked_figures(nights: Sequence[Night]) -> str | None:
    """An SVG plot of each figure by round, or None if there is nothing to plot."""
    rounds = [(f"{night.number}.{each.number}", each) for night in nights for each in night.rounds][-_ROUNDS_SHOWN:]
    names = [name for name in _FIGURES if any(name in each.figures for _, each in rounds)]
    columns = min(2, len(names))

    def draw(figure: Figure) -> None:
        for place, name in enumerate(names, 1):
            axes = figure.add_subplot(-(-len(names) // columns), columns, place)
            for x, (_, each) in enumerate(rounds):
                if values := each.figures.get(name):
                    colour = _RED if each.undone else _BLUE if each.number else _GREY
                    box = {"facecolor": (colour, 0.25), "edgecolor": colour}
                    axes.boxplot(
                        values,
                        positions=[x],
                        widths=0.55,
                        whis=(0, 100),
                        patch_artist=True,
                        boxprops=box,
                        medianprops={"color": colour},
                    )
                    axes.plot([x] * len(values), values, ".", color=colour, markersize=4)
            axes.set_xticks(range(len(rounds)), [label for label, _ in rounds], rotation=45 * (len(rounds) > 10))
            axes.set(title=_FIGURES[name], xlabel="night.round", xlim=(-0.7, len(rounds) - 0.3))
            axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=1))
            axes.grid(axis="y", color="#eef0f3")

    return _svg(2.9 * -(-len(names) // columns), draw) if names else None


def loss_histogram(losses: Array) -> str:
    """An SVG histogram of the examples' losses, with the fitted mixture."""
    mixture = fit_mixture(losses)
    edges = np.linspace(0, max(float(np.quantile(losses, 0.999)), 0.1), 70)
    grid = np.linspace(0, edges[-1], 400)

    def draw(figure: Figure) -> None:
        axes = figure.add_subplot()
        counts, _ = np.histogram(np.minimum(losses, edges[-1]), edges)
        axes.stairs(counts, edges, fill=True, color="#dfe3e8")
        curves = np.exp(mixture.log_densities(grid)) * len(losses) * edges[1]
        for curve, share, name, colour in zip(
            curves, mixture.weights, ("clean", "hard", "wrong"), (_BLUE, _AMBER, _RED), strict=True
        ):
            axes.plot(grid, curve, color=colour, label=f"{name}: {share:.0%}")
        axes.set(
            yscale="log",
            ylim=(0.7, 2 * counts.max()),
            xlim=(0, edges[-1]),
            xlabel="loss of the label",
            ylabel="examples",
        )
        axes.yaxis.set_major_formatter("{x:,.0f}")
        axes.yaxis.set_minor_formatter("")
        axes.legend()

    return _svg(3.0, draw)


@dataclass(frozen=True)
class Points:
    """A sample of the examples, placed on a plane."""

    places: Array  # (examples, 2)
    labels: Sequence[str]
    corrected: Array


def sample_map(points: Points, coloured: Sequence[str]) -> str:
    """`coloured` has the labels by falling frequency; the first few get a colour each."""
    colours = dict(zip(coloured, _PALETTE, strict=False))
    tints = np.array([colours.get(label, _GREY) for label in points.labels])

    def draw(figure: Figure) -> None:
        axes, plain = figure.add_subplot(), ~points.corrected
        for colour in dict.fromkeys(tints.tolist()):
            own = tints == colour
            axes.plot(*points.places[own & plain].T, "o", color=colour, markersize=3.5, alpha=0.6, markeredgewidth=0)
            axes.plot(
                *points.places[own & ~plain].T,
                "D",
                color=colour,
                markersize=4.5,
                markeredgecolor=_INK,
                markeredgewidth=0.7,
                zorder=3,
            )
        entries = [(f" {label[:28]}", "o", colour) for label, colour in colours.items()]
        entries += [(" other labels", "o", _GREY)] * (len(coloured) > len(colours)) + [(" corrected", "D", "white")]
        for label, marker, colour in entries:
            shown = "".join(character for character in label if character.isprintable())
            axes.plot([], [], marker, color=colour, markeredgecolor=_INK if marker == "D" else colour, label=shown)
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
        axes.axis("off")

    return _svg(5.2, draw)
