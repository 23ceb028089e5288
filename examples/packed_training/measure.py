"""Prints the figures of docs/planning.md: how long ranks wait for each other, and how long packing takes."""

import random
import statistics
import time

from ucc_rs import pack_sequences

CAPACITY = 8192
SEEDS = 20


def draw(count: int, seed: int) -> list[int]:
    rng = random.Random(seed)
    return [min(1 + int(rng.lognormvariate(6, 1)), CAPACITY) for _ in range(count)]


def slowest_over_mean(bins: list[list[int]], costs: list[int], ranks: int) -> tuple[float, float]:
    """Over the whole epoch, and in its worst step."""
    loads = [sum(costs[item] for item in items) for items in bins]
    steps = [loads[at : at + ranks] for at in range(0, len(loads), ranks)]
    return ranks * sum(map(max, steps)) / sum(loads), max(ranks * max(step) / sum(step) for step in steps)


def row(count: int, ranks: int, power: int) -> str:
    figures = []
    for seed in range(SEEDS):
        lengths = draw(count, seed)
        costs = [length**power for length in lengths]
        plain = pack_sequences(lengths, CAPACITY, bin_count_multiple=ranks, even_load=False)
        even = pack_sequences(lengths, CAPACITY, bin_count_multiple=ranks, costs=costs)
        before, after = (slowest_over_mean(bins, costs, ranks) for bins in (plain, even))
        # No plan ends before its dearest item does.
        figures.append((before[0], after[0], max(1, ranks * max(costs) / sum(costs)), before[1], after[1]))
    means = " | ".join(f"{statistics.mean(column):.3f}" for column in zip(*figures, strict=True))
    return f"| {count} | {ranks} | {'Length' if power == 1 else 'Squared'} | {means} |"


def main() -> None:
    print("| Items | Ranks | Cost | Epoch, before | After | Bound | Worst step, before | After |")
    for power in (1, 2):
        for count, ranks in ((256, 8), (10_000, 8), (10_000, 64)):
            print(row(count, ranks, power))
    lengths = draw(10**6, 0)
    costs = [length**2 for length in lengths]
    seconds = []
    for _ in range(3):
        start = time.process_time()
        pack_sequences(lengths, CAPACITY, costs=costs, bin_count_multiple=64)
        seconds.append(time.process_time() - start)
    print(f"A million items: {statistics.median(seconds):.2f} s")


if __name__ == "__main__":
    main()
