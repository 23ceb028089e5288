"""An MPI job of collectives.c that stays started, and sleeps between its turns."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from results import LIBUCC, OURS, OURS_SHARED, Cell


@dataclass
class Launch:
    """What all contenders have in common."""

    mpi: Path
    ucc_run: Path
    program: Path
    ranks: int


class Turn(NamedTuple):
    microseconds: float
    hop: int
    """Nanoseconds for the cores to signal each other; 0 where ranks share them."""


def is_oversubscribed(ranks: int) -> bool:
    return ranks > len(os.sched_getaffinity(0))


def cores() -> int:
    paths = (Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list") for cpu in os.sched_getaffinity(0))
    return len({path.read_text() if path.exists() else path for path in paths})


class Contender:
    def __init__(self, name: str, launch: Launch, *, summary: bool = False) -> None:
        self.name, self.uses_libucc = name, name == LIBUCC
        self.folder = TemporaryDirectory(prefix="ucc-compare-")
        orders = f"{self.folder.name}/orders"
        self.pipes = []
        for rank in range(launch.ranks):
            os.mkfifo(f"{orders}.{rank}")
            # Opened for reading too, it does not wait for a rank that may never start.
            self.pipes.append(os.open(f"{orders}.{rank}", os.O_RDWR))

        shares_cores = is_oversubscribed(launch.ranks)
        place = "none" if shares_cores else "core" if launch.ranks <= cores() else "hwthread"
        command = [f"{launch.mpi}/bin/mpirun", "-n", str(launch.ranks), "--allow-run-as-root", "--bind-to", place]
        command += ["--map-by", f"{'hwthread' if place == 'hwthread' else 'core'}:oversubscribe"]
        settings = {"pml": "ob1", "btl": "self,sm", "osc": "sm", "mpi_yield_when_idle": int(shares_cores)}
        settings |= {"coll_ucc_enable": int(self.uses_libucc), "coll_ucc_priority": 100}
        for setting, value in settings.items():
            command += ["--mca", setting, str(value)]
        preload = launch.mpi / "lib/libucc.so.1" if self.uses_libucc else ""
        command += ["-x", f"LD_PRELOAD={preload}", "-x", "UCX_NET_DEVICES=lo", str(launch.program), orders]
        command += ["shared" if name == OURS_SHARED else "private", "yield" if shares_cores else "spin"]
        if name in (OURS, OURS_SHARED):
            command = [str(launch.ucc_run), "--mpi", *["--summary"] * summary, *command]
        environment = os.environ | {"TMPDIR": self.folder.name, "UCX_NET_DEVICES": "lo"}
        self.job = subprocess.Popen(
            command,
            env=environment,
            text=True,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )

    def take_turn(self, cell: Cell, calls: int) -> Turn:
        for pipe in self.pipes:
            os.write(pipe, f"{cell.collective} {cell.size} {calls}\n".encode())
        for line in self.job.stdout or ():
            if not line.startswith("result "):
                print(f"{self.name}: {line}", end="", file=sys.stderr)
                continue
            nanoseconds, hop, posts = map(int, line.split()[1:])
            if posts != calls * self.uses_libucc:
                sys.exit(f"{self.name}: {posts} of {calls} calls of {cell.collective} reached a libucc")
            return Turn(nanoseconds / 1e3, hop)
        sys.exit(f"{self.name} failed at {cell.collective} of {cell.size} bytes")

    def finish(self) -> str:
        """Gives what the job wrote as it ended."""
        while self.pipes:
            os.close(self.pipes.pop())
        output = "".join(self.job.stdout or ())
        if self.job.wait():
            sys.exit(f"{output}{self.name} failed as it ended")
        return output

    def close(self) -> None:
        self.job.terminate()
        self.job.wait()
        self.folder.cleanup()
