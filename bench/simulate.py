"""Races our schedules against the selectors of three MPIs in SimGrid. scripts/simulate runs this."""

import argparse
import hashlib
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from standings import OURS, SELECTORS, Cell, Standings

# Each link has this latency and this rate. A send or a receive takes a core some time, by where its peer is.
LINK_NS, BYTES_PER_US = 300, 12_500
WITHIN_HOST_NS, BETWEEN_HOSTS_NS = 50, 200
# What a context learns at set-up: the time of an empty message to the nearest host, and the rate.
LATENCY_NS = 2 * (LINK_NS + BETWEEN_HOSTS_NS)

# SimGrid's topology, its parameters for some number of pods or groups, and the hosts of each. A job fills them in turn.
NETWORKS = {
    "fat tree": ("FAT_TREE", "3;16,8,{};1,8,8;1,1,1", 128),
    "dragonfly": ("DRAGONFLY", "{},4;1,1;16,2;6", 96),
}
LAYOUTS = ["16x1", "100x1", "1024x1", "16x8", "16x8:cyclic", "128x8", "128x8:cyclic"]
VECTORS = [8, 512, 16 << 10, 256 << 10, 4 << 20]
BLOCKS = [8, 128, 4 << 10, 128 << 10]
SIZES = {"barrier": [0]} | dict.fromkeys(["bcast", "reduce", "allreduce"], VECTORS)
SIZES |= dict.fromkeys(["gather", "scatter", "allgather", "reduce_scatter", "alltoall"], BLOCKS)
# The longest block that can be simulated in good time on more than so many ranks.
LIMITS = {
    "gather": {128: 4 << 10},
    "scatter": {128: 4 << 10},
    "allgather": {128: 128},
    "reduce_scatter": {128: 128},
    "alltoall": {64: 128, 128: 8},
}

SETTINGS = [
    "network/model:CM02",  # Links are as stated, without the factors that SMPI has fitted to TCP.
    "network/crosstraffic:0",
    "network/TCP-gamma:1e12",
    "smpi/simulate-computation:no",
    "smpi/async-small-thresh:65536",  # Shorter messages are eager.
    "smpi/send-is-detached-thresh:65536",
    "contexts/stack-size:256",
    "contexts/guard-size:0",
]
MOST_MEMORY = 7 << 30


def hosts_of(layout: str) -> list[int]:
    """Each rank's host."""
    hosts, each = map(int, layout.partition(":")[0].split("x"))
    return [rank % hosts if layout.endswith(":cyclic") else rank // each for rank in range(hosts * each)]


def cells(network: str, layout: str, collectives: list[str]) -> Iterator[Cell]:
    for collective in collectives:
        limits = [longest for ranks, longest in LIMITS.get(collective, {}).items() if len(hosts_of(layout)) > ranks]
        for size in SIZES[collective]:
            if all(size <= longest for longest in limits):
                yield Cell(network, layout, collective, size)


def platform(network: str, layout: str) -> str:
    topology, parameters, each = NETWORKS[network]
    groups = max(hosts_of(layout)) // each + 1
    return f"""<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1">
  <cluster id="cluster" prefix="host" suffix="" radical="0-{groups * each - 1}" speed="1Gf"
    topology="{topology}" topo_parameters="{parameters.format(groups)}" sharing_policy="SPLITDUPLEX"
    bw="{BYTES_PER_US}MBps" lat="{LINK_NS}ns" loopback_bw="8GBps" loopback_lat="150ns"/>
</platform>
"""


def simulate(program: Path, contender: str, wanted: list[Cell], seconds: int) -> Iterator[str]:
    """The program's line for each of some cells of one network and layout."""
    network, layout, *_ = wanted[0]
    selector = SELECTORS.get(contender)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "platform.xml").write_text(platform(network, layout))
        Path(folder, "hosts").write_text("".join(f"host{host}\n" for host in hosts_of(layout)))
        command = ["prlimit", f"--cpu={seconds}:{2 * seconds}", f"--data={MOST_MEMORY}", "--core=0"]
        command += ["smpirun", "-no-privatize", "-wrapper", "env LD_PRELOAD=./race.so"]
        command += ["-platform", "platform.xml", "-hostfile", "hosts", "-np", str(len(hosts_of(layout)))]
        command += [f"--cfg={setting}" for setting in [*SETTINGS, f"smpi/coll-selector:{selector or 'default'}"]]
        command += ["./race.so", "mpi" if selector else contender.replace(OURS, "ours"), layout]
        command += [f"{LATENCY_NS},{BYTES_PER_US},{WITHIN_HOST_NS},{BETWEEN_HOSTS_NS}"]
        Path(folder, "race.so").symlink_to(program)
        calls = [cell.call() for cell in wanted]
        log = Path(folder, "log")
        with (
            log.open("w") as errors,
            subprocess.Popen(command + calls, cwd=folder, stdout=subprocess.PIPE, stderr=errors, text=True) as job,
        ):
            yield from (line for line in job.stdout or [] if line.partition(" ")[0] in calls)
        if job.returncode:
            sys.exit(f"{log.read_text()}SimGrid failed for {contender} on {layout}")


def results(options: argparse.Namespace, contender: str, wanted: list[Cell]) -> dict[Cell, list[str]]:
    """Each cell's words. They are kept for as long as what they depend on stays the same."""
    network, layout, *_ = wanted[0]
    inputs = [contender, layout, platform(network, layout), SETTINGS, WITHIN_HOST_NS, BETWEEN_HOSTS_NS]
    inputs.append(subprocess.check_output(["smpirun", "-version"]))
    key = repr(inputs).encode() + (b"" if contender in SELECTORS else options.program.read_bytes())
    path = options.cache / hashlib.sha256(key).hexdigest()[:16]
    path.touch()

    def known() -> dict[str, list[str]]:
        return {call: words for call, *words in map(str.split, path.read_text().splitlines())}

    again = [[], ["slow"]] if options.again else [[]]
    if missing := [cell for cell in wanted if known().get(cell.call(), []) in again]:
        print(f"{contender}: {len(missing)} calls on a {network} of {layout}", file=sys.stderr)
        with path.open("a", buffering=1) as file:
            for line in simulate(options.program, contender, missing, options.seconds):
                file.write(line)
    return {cell: known()[cell.call()] for cell in wanted}


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/simulate", description=__doc__)
    parser.add_argument("--program", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--cache", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("-n", "--networks", nargs="+", choices=NETWORKS, default=list(NETWORKS))
    parser.add_argument("-l", "--layouts", nargs="+", default=LAYOUTS, help="such as 64x4 or 64x4:cyclic")
    parser.add_argument("-c", "--collectives", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("-a", "--algorithm", help="force this one of ours")
    parser.add_argument("-s", "--seconds", type=int, default=60, help="of processor time for one call")
    parser.add_argument("--again", action="store_true", help="retry the calls that have run out of that time")
    parser.add_argument("-o", "--output", type=Path, default=Path("build/simulation"), help="for the CSV and the plot")
    options = parser.parse_args()

    for folder in options.cache, options.output:
        folder.mkdir(parents=True, exist_ok=True)
    standings = Standings()
    for layout in options.layouts:
        for network in options.networks:
            wanted = list(cells(network, layout, options.collectives))
            for contender in OURS, *SELECTORS:
                forced = f"@{options.algorithm}" if options.algorithm and contender == OURS else ""
                standings.add(contender, results(options, contender + forced, wanted))
    standings.write_csv(options.output / "simulation.csv")
    standings.draw(options.output / "simulation.svg")
    print(standings.report())


if __name__ == "__main__":
    main()
