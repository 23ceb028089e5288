"""The times of the simulated race: as a CSV file, as tables, and as a plot."""

import csv
from collections import Counter, defaultdict
from collections.abc import Iterable
from math import inf
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from plot import INK, set_style
from results import size_text

OURS = "ucc-rs"
SELECTORS = {"Open MPI": "ompi", "MPICH": "mpich", "MVAPICH2": "mvapich2"}
FAILURES = {"crash": "crashes", "wrong": "gives a wrong result", "slow": "takes too long to simulate"}
# A cell is lost if the best selector's time over ours is below this.
LOST = 0.95


class Cell(NamedTuple):
    network: str
    layout: str
    collective: str
    size: int
    """The bytes of the vector, or of one block."""

    def call(self) -> str:
        return f"{self.collective}:{self.size}"


def distinct(words: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(words))


def table(heading: list[str], rows: Iterable[list[str]]) -> str:
    return "\n".join("| " + " | ".join(row) + " |" for row in [heading, ["---"] * len(heading), *rows])


class Standings:
    def __init__(self) -> None:
        # Each contender's microseconds, or its failure.
        self.results: dict[Cell, dict[str, str]] = defaultdict(dict)
        self.algorithms: dict[Cell, str] = {}

    def add(self, contender: str, results: dict[Cell, list[str]]) -> None:
        for cell, (result, *algorithm) in results.items():
            self.results[cell][contender] = result
            if contender == OURS:
                self.algorithms[cell] = "".join(algorithm)

    def time(self, cell: Cell, contender: str) -> float:
        result = self.results[cell][contender]
        return inf if result in FAILURES else float(result)

    def best(self, cell: Cell) -> str:
        return min(SELECTORS, key=lambda selector: self.time(cell, selector))

    def ratios(self) -> dict[Cell, float]:
        """The best selector's time over ours. An unfinished simulation might have been the best, so it voids its cell."""
        return {
            cell: self.time(cell, self.best(cell)) / self.time(cell, OURS)
            for cell, results in self.results.items()
            if "slow" not in results.values() and max(self.time(cell, OURS), self.time(cell, self.best(cell))) < inf
        }

    def write_csv(self, path: Path) -> None:
        with path.open("w", newline="") as file:
            rows = csv.writer(file, lineterminator="\n")
            rows.writerow([*Cell._fields, "algorithm", *(f"{name} (us)" for name in (OURS, *SELECTORS))])
            rows.writerows([*cell, self.algorithms[cell], *results.values()] for cell, results in self.results.items())

    def report(self) -> str:
        ratios = self.ratios()
        layouts = distinct(cell.layout for cell in ratios)

        def summary(collective: str, layout: str) -> str:
            among = [
                it
                for cell, it in ratios.items()
                if collective in (cell.collective, "all") and layout in (cell.layout, "all")
            ]
            return f"{geometric_mean(among):.2f} ({min(among):.2f})" if among else ""

        collectives = [*distinct(cell.collective for cell in ratios), "all"]
        means = ([name, *(summary(name, layout) for layout in [*layouts, "all"])] for name in collectives)
        losses = (
            [*cell[:3], size_text(cell.size), self.algorithms[cell], self.best(cell), f"{ratios[cell]:.2f}"]
            for cell in sorted(ratios, key=ratios.__getitem__)
            if ratios[cell] < LOST
        )
        failures = Counter(
            f"{contender}'s {cell.collective} {FAILURES[result]}"
            for cell, results in self.results.items()
            for contender, result in results.items()
            if result in FAILURES
        )
        return "\n\n".join(
            [
                f"The best selector's simulated time over ours in {len(ratios)} cells: geometric mean (worst)",
                table(["", *layouts, "all"], means),
                f"Cells below {LOST}",
                table(["Network", "Layout", "Collective", "Size", "Ours", "Best", "Ratio"], losses),
                "\n".join(f"{failure} in {count} cells" for failure, count in failures.items()),
            ]
        )

    def draw(self, path: Path) -> None:
        """A panel for each collective. A line is a layout's geometric mean over the networks, and a dot is a cell."""
        set_style()
        ratios = self.ratios()
        collectives, layouts = distinct(cell.collective for cell in ratios), distinct(cell.layout for cell in ratios)
        rows = (len(collectives) + 2) // 3
        figure = Figure(figsize=(9, 1.2 + 2.1 * rows), layout="constrained")
        for place, collective in enumerate(collectives, 1):
            axes = figure.add_subplot(rows, 3, place, title=collective)
            sizes = sorted({cell.size for cell in ratios if cell.collective == collective})
            for number, layout in enumerate(layouts):
                dots = defaultdict(list)
                for cell, ratio in ratios.items():
                    if (cell.collective, cell.layout) == (collective, layout):
                        dots[sizes.index(cell.size) + (number - len(layouts) / 2) / 24].append(ratio)
                colour, marker = f"C{number}", "osD^v<>"[number % 7]
                means = [geometric_mean(values) for values in dots.values()]
                axes.plot(list(dots), means, color=colour, marker=marker, markersize=4, linewidth=1, label=layout)
                for at, values in dots.items():
                    axes.plot([at] * len(values), values, color=colour, marker=".", markersize=2, linewidth=0.4)
            axes.axhline(1, color=INK, linewidth=1)
            axes.set_yscale("log")
            axes.set_yticks([0.5, 1, 2, 4, 8, 16], ["0.5", "1", "2", "4", "8", "16"])
            axes.yaxis.set_minor_locator(NullLocator())
            axes.set_xticks(range(len(sizes)), [size_text(size) for size in sizes])
            axes.set(xlim=(-0.4, len(sizes) - 0.6), ylim=(min(0.7, *ratios.values()) / 1.1, max(ratios.values()) * 1.1))
        figure.suptitle(
            "Simulated: the best MPI selector's time over ours (higher is better)", fontsize=12, fontweight="bold"
        )
        figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=7, frameon=False)
        figure.savefig(path, transparent=True, metadata={"Date": None, "Creator": None})
