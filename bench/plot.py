"""Latency and bandwidth plots. They have no background, and colours that suit light and dark ones."""

from math import ceil
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from results import CONTENDERS, LIBUCC, OPEN_MPI, OURS, OURS_SHARED, Results, size_text

INK = "#7d8590"
# Colour, dashes and marker: lines differ in shape too, for readers who cannot tell the colours apart.
LINES = {
    OURS: ("#2f81f7", "-", "o"),
    OURS_SHARED: ("#1ba784", "-", "D"),
    LIBUCC: ("#e0762b", "--", "s"),
    OPEN_MPI: ("#b36ae2", ":", "^"),
}
MEASURES = {"latency": "Latency, µs (lower is better)", "bandwidth": "Bus bandwidth, GB/s (higher is better)"}
COLUMNS = 3


def set_style() -> None:
    for part in "text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color", "grid.color":
        matplotlib.rcParams[part] = INK  # type: ignore[index, unused-ignore]
    matplotlib.rc("axes", grid=True, titlesize=11)
    matplotlib.rc("axes.spines", top=False, right=False)
    matplotlib.rc("grid", alpha=0.2)
    matplotlib.rc("font", size=9, **{"sans-serif": ["DejaVu Sans", "Verdana"]})
    matplotlib.rc("figure.constrained_layout", w_pad=0.1, h_pad=0.08)
    # Text stays text, which keeps files small, and the same results give the same file.
    matplotlib.rc("svg", fonttype="none", hashsalt="ucc-rs")


def panel(axes: Axes, results: Results, collective: str, measure: str) -> None:
    cells = [cell for cell in results.times if cell.collective == collective]
    sizes = [cell.size for cell in cells]
    for rank, name in enumerate(CONTENDERS):
        values = [
            results.times[cell][name] if measure == "latency" else results.bandwidth(cell, name) for cell in cells
        ]
        colour, dashes, marker = LINES[name]
        axes.plot(
            sizes, values, color=colour, linestyle=dashes, marker=marker, markersize=3.5, label=name, zorder=9 - rank
        )
    axes.set_xscale("log", base=2)
    ticks = sizes[:: -ceil(len(sizes) / 4)]
    axes.set_xticks(ticks, [size_text(size) for size in ticks])
    if measure == "latency":
        axes.set_yscale("log")
        low, high = axes.get_ylim()
        axes.yaxis.set_major_locator(LogLocator(subs=(1,) if high > 100 * low else (1, 2, 5)))
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
    else:
        axes.set_ylim(bottom=0)
    for axis in axes.xaxis, axes.yaxis:
        axis.set_minor_locator(NullLocator())


def figure(results: Results, panels: list[tuple[str, str, str]], title: str) -> Figure:
    """Each panel is a collective, a measure and a heading."""
    columns = min(COLUMNS, len(panels))
    rows = ceil(len(panels) / columns)
    drawing = Figure(figsize=(9, 1.2 + 2.4 * rows), layout="constrained")
    for place, (collective, measure, heading) in enumerate(panels, 1):
        axes = drawing.add_subplot(rows, columns, place, title=heading)
        panel(axes, results, collective, measure)
    drawing.suptitle(f"{title}, {results.ranks} ranks", fontsize=12, fontweight="bold")
    lines, names = drawing.axes[0].get_legend_handles_labels()
    drawing.legend(lines, names, loc="outside lower center", ncols=len(names), frameon=False, fontsize=10)
    return drawing


def figures(results: Results) -> dict[str, Figure]:
    """A figure for each measure or, for a single collective, one with both."""
    set_style()
    names = list(dict.fromkeys(cell.collective for cell in results.times if cell.size))
    if len(names) <= 1:
        return {name: figure(results, [(name, *measure) for measure in MEASURES.items()], name) for name in names}
    return {
        measure: figure(results, [(name, measure, name) for name in names], heading)
        for measure, heading in MEASURES.items()
    }


def draw(results: Results, folder: Path) -> list[Path]:
    paths = []
    for name, drawing in figures(results).items():
        paths.append(folder / f"{name}-{results.ranks}.svg")
        drawing.savefig(paths[-1], transparent=True, metadata={"Date": None, "Creator": None})
    return paths
