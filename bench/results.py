"""The times of a comparison: as a CSV file, and as a table with its summary."""

import csv
from dataclasses import dataclass, field
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

OURS, OURS_SHARED, LIBUCC, OPEN_MPI = CONTENDERS = ("ucc-rs", "ucc-rs shared", "libucc 1.8", "Open MPI")
PEERS = (LIBUCC, OPEN_MPI)
BANDS = {
    "all": range(1 << 62),
    "< 1 KiB": range(1 << 10),
    "between": range(1 << 10, 1 << 20),
    ">= 1 MiB": range(1 << 20, 1 << 62),
}


class Cell(NamedTuple):
    collective: str
    size: int
    """The bytes of the vector, or of one block."""


def size_text(size: float) -> str:
    for unit, shift in ("GiB", 30), ("MiB", 20), ("KiB", 10):
        if size >= 1 << shift:
            return f"{size / (1 << shift):g} {unit}"
    return f"{size:g} B"


@dataclass
class Results:
    ranks: int
    times: dict[Cell, dict[str, float]] = field(default_factory=dict)
    """Each contender's microseconds."""

    def bandwidth(self, cell: Cell, contender: str) -> float:
        """Bus bandwidth in GB/s, as ucc_perftest counts it."""
        vectors = {"bcast": 1, "reduce": 1, "allreduce": 2 * (self.ranks - 1) / self.ranks}
        return cell.size * vectors.get(cell.collective, self.ranks - 1) / self.times[cell][contender] / 1e3

    def write_csv(self, path: Path) -> None:
        with path.open("w", newline="") as file:
            table = csv.writer(file, lineterminator="\n")
            table.writerow(["ranks", "collective", "bytes", *(f"{name} (us)" for name in CONTENDERS)])
            for cell, times in self.times.items():
                table.writerow([self.ranks, *cell, *(f"{times[name]:.3f}" for name in CONTENDERS)])

    @classmethod
    def read_csv(cls, path: Path) -> "Results":
        _, *rows = csv.reader(path.read_text().splitlines())
        times = {Cell(row[1], int(row[2])): dict(zip(CONTENDERS, map(float, row[3:]), strict=True)) for row in rows}
        return cls(int(rows[0][0]), times)

    def speedup(self, cell: Cell, ours: str, peers: tuple[str, ...]) -> float:
        return min(self.times[cell][peer] for peer in peers) / self.times[cell][ours]

    def heading(self) -> str:
        return f"{f'Microseconds, {self.ranks} ranks':25}" + "".join(f"{name:>15}" for name in CONTENDERS)

    def row(self, cell: Cell) -> str:
        times = "".join(f"{self.times[cell][name]:15.2f}" for name in CONTENDERS)
        return f"{cell.collective:15}{size_text(cell.size):>10}{times}"

    def summary(self) -> str:
        bands = {name: [cell for cell in self.times if cell.size in band] for name, band in BANDS.items()}
        bands = {name: cells for name, cells in bands.items() if cells}
        lines = [f"{'Geomean of time over time':30}" + "".join(f"{name:>10}" for name in bands)]
        for ours in OURS, OURS_SHARED:
            for label, peers in (LIBUCC, PEERS[:1]), (OPEN_MPI, PEERS[1:]), ("best peer", PEERS):
                means = (geometric_mean(self.speedup(cell, ours, peers) for cell in cells) for cells in bands.values())
                lines.append(f"{f'{label} / {ours}':30}" + "".join(f"{mean:10.2f}" for mean in means))
        lost = [cell for cell in self.times if self.speedup(cell, OURS, PEERS) < 1]
        lines += ["", f"A peer beats {OURS} in {len(lost)} of {len(self.times)} cells"]
        for cell in lost:
            winner = min(PEERS, key=self.times[cell].__getitem__)
            lines.append(f"{self.row(cell)}   {winner}, {1 / self.speedup(cell, OURS, PEERS):.2f} times as fast")
        return "\n".join(lines)
