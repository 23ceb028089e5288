"""Compares ucc-rs's MPI layer with libucc 1.8 and with Open MPI's own collectives, all under Open MPI."""

import argparse
import re
import signal
import sys
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from statistics import median, median_low

from contender import Contender, Launch, Turn, is_oversubscribed
from results import CONTENDERS, OURS, Cell, Results, size_text

# How many of each collective's two buffers have a block for every rank.
WIDE_BUFFERS = {
    "barrier": 0,
    "bcast": 0,
    "reduce": 0,
    "allreduce": 0,
    "allgather": 1,
    "allgatherv": 1,
    "alltoall": 2,
    "reduce_scatter": 1,
    "gather": 1,
    "scatterv": 1,
}
FLOAT = 4
MIB = 1 << 20
# Turns count if their hop is within this factor of the usual one.
ALIKE = 1.5


def collectives(text: str) -> list[str]:
    names = text.split(",")
    if not set(names) <= WIDE_BUFFERS.keys():
        raise argparse.ArgumentTypeError(f"choose among {','.join(WIDE_BUFFERS)}")
    return list(dict.fromkeys(names))


def sizes(text: str) -> list[int]:
    found = set()
    for item in text.lower().split(","):
        match = re.fullmatch(r"(\d+)([kmg]?)", item)
        size = int(match[1]) << {"": 0, "k": 10, "m": 20, "g": 30}[match[2]] if match else 0
        if size == 0 or size % FLOAT:
            raise argparse.ArgumentTypeError(f"'{item}' is not a multiple of 4 such as 8, 64k or 16m")
        found.add(size)
    return sorted(found)


def read_command_line() -> argparse.Namespace:
    parser = argparse.ArgumentParser("scripts/compare", description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("-n", "--ranks", type=int, default=2, help="(%(default)s)")
    add("-c", "--collectives", type=collectives, default=",".join(WIDE_BUFFERS), help="(%(default)s)")
    add("-s", "--sizes", type=sizes, default="8,64,512,4k,32k,256k,2m,16m", help="of a vector or block (%(default)s)")
    add("-t", "--turns", type=int, default=7, help="in each cell; half as many from 4 MiB up (%(default)s)")
    add("-o", "--output", type=Path, help="the folder for the CSV file and the plots (build/compare)")
    add("--plot", type=Path, metavar="CSV", help="measure nothing: show and draw these results")
    for from_script in "--mpi", "--program", "--ucc-run":
        add(from_script, type=Path, required=True, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.ranks < 2 or args.turns < 1:
        parser.error("it takes two ranks or more, and at least one turn")
    return args


def free_memory() -> int:
    match = re.search(r"MemAvailable:\s*(\d+)", Path("/proc/meminfo").read_text())
    free = int(match[1]) << 10 if match else 0
    for limit in "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes":
        with suppress(OSError, ValueError):
            free = min(free, int(Path(limit).read_text()))
    return free


def footprint(cell: Cell, ranks: int) -> int:
    """The bytes of one rank's buffers."""
    return cell.size * (2 + WIDE_BUFFERS[cell.collective] * (ranks - 1))


def obstacle(cell: Cell, ranks: int) -> str | None:
    if cell.size // FLOAT * (ranks if WIDE_BUFFERS[cell.collective] else 1) >= 1 << 31:
        return "MPI counts elements in an int"
    # Peers take scratch memory of the buffers' order.
    needed = 2 * ranks * footprint(cell, ranks)
    return f"it may need {size_text(needed)} of memory" if needed > free_memory() else None


def alike(turns: dict[str, list[Turn]]) -> dict[str, list[float]]:
    """The times of the turns in which the cores were as far apart as usual.

    A virtual machine's cores move, and the time for a cache line to pass between them changes severalfold.
    """
    usual = median_low(turn.hop for own in turns.values() for turn in own)
    return {
        name: [turn.microseconds for turn in own if usual / ALIKE <= turn.hop <= usual * ALIKE]
        for name, own in turns.items()
    }


def race(contenders: list[Contender], cell: Cell, ranks: int, wanted: int) -> dict[str, float]:
    """Each contender's median turn."""
    calls = max(3, min(30 if is_oversubscribed(ranks) else 300, 16 * MIB // max(1, footprint(cell, ranks))))
    wanted = wanted if cell.size < 4 * MIB else max(1, wanted // 2)
    turns: dict[str, list[Turn]] = {contender.name: [] for contender in contenders}
    for lap in range(3 * wanted):
        first = lap % len(contenders)
        for contender in contenders[first:] + contenders[:first]:
            turns[contender.name].append(contender.take_turn(cell, calls))
        if all(len(times) >= wanted for times in alike(turns).values()):
            break
    return {name: median(times or [turn.microseconds for turn in turns[name]]) for name, times in alike(turns).items()}


def prove_served(launch: Launch, cells: list[Cell]) -> None:
    """The layer may leave a call to the MPI. Only its summary tells, which would slow a timed job."""
    with closing(Contender(OURS, launch, summary=True)) as job:
        for cell in cells:
            job.take_turn(cell, 1)
        summary = job.finish()
    if not re.search(r"served (\d+) of \1 calls", summary):
        sys.exit(f"{OURS} did not serve every call:\n{summary}")


def measure(args: argparse.Namespace, csv: Path) -> Results:
    launch, results = Launch(args.mpi, args.ucc_run, args.program, args.ranks), Results(args.ranks)
    cells = [Cell(name, size) for name in args.collectives for size in ([0] if name == "barrier" else args.sizes)]
    prove_served(launch, [cell for cell in cells if not obstacle(cell, args.ranks)])
    with ExitStack() as stack:
        contenders = [stack.enter_context(closing(Contender(name, launch))) for name in CONTENDERS]
        # None is timed while another still starts.
        for contender in contenders:
            contender.take_turn(Cell("barrier", 0), 1)
        print(results.heading())
        for cell in cells:
            if reason := obstacle(cell, args.ranks):
                print(f"{cell.collective:15}{size_text(cell.size):>10}   left out: {reason}")
                continue
            results.times[cell] = race(contenders, cell, args.ranks, args.turns)
            print(results.row(cell), flush=True)
            # A long run that fails keeps what it has measured.
            results.write_csv(csv)
        for contender in contenders:
            print(contender.finish(), end="", file=sys.stderr)
    return results


def main() -> None:
    args = read_command_line()
    for ending in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(ending, lambda number, _: sys.exit(128 + number))
    output = args.output or Path(__file__).resolve().parent.parent / "build/compare"
    output.mkdir(parents=True, exist_ok=True)
    csv = args.plot or output / f"times-{args.ranks}.csv"
    if args.plot:
        try:
            results = Results.read_csv(csv)
        except (ValueError, IndexError):
            sys.exit(f"{csv} is not from scripts/compare")
        results.times = {cell: row for cell, row in results.times.items() if cell.collective in args.collectives}
        print(results.heading(), *map(results.row, results.times), sep="\n")
    else:
        results = measure(args, csv)
    if not results.times:
        sys.exit("nothing was measured")
    print(f"\n{results.summary()}\n")

    from plot import draw  # matplotlib starts threads, which must not run beside the contenders.

    print(csv, *draw(results, output), sep="\n")


if __name__ == "__main__":
    try:
        main()
    except OSError as error:
        sys.exit(str(error))
