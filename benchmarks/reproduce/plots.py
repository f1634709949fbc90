"""The results as pictures: one panel for each problem, on logarithmic axes."""

import math
from collections.abc import Callable
from pathlib import Path

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from benchmarks.reproduce.methods import COSTED_METHODS, METHODS
from benchmarks.reproduce.results import Curve, Curves

_PANELS_ACROSS = 4
# Okabe and Ito's colours. A method shares its colour with its variants.
_COLOURS = {
    "default": "black",
    "paper": "#D55E00",
    "paper-drawn": "#D55E00",
    "neural-linear": "#0072B2",
    "kernel": "#009E73",
    "linear": "#CC79A7",
    "s-mode": "#E69F00",
    "b-mode": "#56B4E9",
    "short-b-mode": "#F0E442",
    "capped-kernel": "#009E73",
}
_DASHES = {"Algorithm 1, drawn": ":", "KernLCB, capped": ":"}
_DASHES |= {method.name: "--" for method in METHODS if "Greedy" in method.name}


def save_plots(curves: Curves, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for logger in dict.fromkeys(logger for _, logger in curves):
        own = {problem: by_method for problem, by_method in curves.items() if problem[1] == logger}
        _save_panels(own, _draw_suboptimality, "sub-optimality", folder / f"suboptimality-{logger}.png")
    first_logger = next(iter(curves))[1]
    timed = {problem: by_method for problem, by_method in curves.items() if problem[1] == first_logger}
    _save_panels(timed, _draw_training_time, "training CPU seconds", folder / "training-time.png")


def _save_panels(curves: Curves, draw: Callable[[Axes, dict[str, Curve]], None], label: str, path: Path) -> None:
    across = min(len(curves) + 1, _PANELS_ACROSS)  # the legend takes a panel
    down = math.ceil((len(curves) + 1) / across)
    figure = Figure(figsize=(3.1 * across, 2.8 * down), layout="constrained")
    lines: dict[str, Artist] = {}
    for place, ((task, logger), by_method) in enumerate(curves.items()):
        axes = figure.add_subplot(down, across, place + 1, xscale="log", yscale="log")
        draw(axes, by_method)
        _label_axes(axes, sorted({point.records for curve in by_method.values() for point in curve}))
        axes.set(title=f"{task}, {logger} logger", xlabel="records", ylabel="" if place % across else label)
        handles, names = axes.get_legend_handles_labels()
        lines |= dict(zip(names, handles, strict=True))
    legend = figure.add_subplot(down, across, len(curves) + 1)
    legend.set_axis_off()
    legend.legend(list(lines.values()), list(lines), loc="center", frameon=False)
    figure.savefig(path, dpi=80)


def _label_axes(axes: Axes, sizes: list[int]) -> None:
    low, high = axes.get_ylim()
    ticks = (1,) if high > 200 * low else (1, 2, 5) if high > 5 * low else (1, 1.5, 2, 3, 4, 5, 6, 7, 8, 9)
    axes.yaxis.set_major_locator(LogLocator(subs=ticks))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.yaxis.set_minor_formatter(NullFormatter())
    axes.set_xticks(sizes, [f"{size:,}" for size in sizes])
    axes.minorticks_off()
    axes.spines[["top", "right"]].set_visible(False)


def _draw_suboptimality(axes: Axes, by_method: dict[str, Curve]) -> None:
    """Lines are means over the seeds, and bands reach from the best seed to the worst."""
    # A logarithmic axis cannot show 0, so a perfect policy is drawn at a thousandth of the worst figure.
    floor = max(point.suboptimality.max() for curve in by_method.values() for point in curve) / 1_000
    for method in METHODS:
        if curve := by_method.get(method.name):
            sizes, colour = [point.records for point in curve], _COLOURS[method.learner]
            means, lows, highs = (
                [max(summary(point.suboptimality), floor) for point in curve] for summary in (np.mean, np.min, np.max)
            )
            axes.plot(sizes, means, _DASHES.get(method.name, "-"), color=colour, marker=".", label=method.name)
            axes.fill_between(sizes, lows, highs, color=colour, alpha=0.1, linewidth=0)
    curve = max(by_method.values(), key=len)
    ends = np.array([curve[0].records, curve[-1].records])
    theory = curve[0].suboptimality.mean() * (ends / ends[0]) ** -0.5
    axes.plot(ends, theory, "-.", color="grey", linewidth=1, label="Slope −½")


def _draw_training_time(axes: Axes, by_method: dict[str, Curve]) -> None:
    for method in COSTED_METHODS:
        if curve := by_method.get(method.name):
            sizes, seconds = [point.records for point in curve], np.array([point.training_seconds for point in curve])
            axes.plot(sizes, seconds, color=_COLOURS[method.learner], marker=".", label=method.name)
