"""`pack_sequences`, against known bins, brute force and its own promises."""

import itertools
import random
import subprocess
import sys

import pytest

from ucc_rs import pack_sequences

ALGORITHMS = ["concatenative", "first_fit_decreasing", "first_fit_shuffle", "modified_first_fit_decreasing"]
EIGHT = [4, 1, 3, 2, 1, 3, 4, 5]


def totals(bins, values):
    return [sum(values[item] for item in items) for items in bins]


def slowest_over_mean(bins, costs, ranks):
    loads = totals(bins, costs)
    return sum(max(loads[at : at + ranks]) for at in range(0, len(loads), ranks)) * ranks / sum(loads)


@pytest.mark.parametrize(
    ("options", "bins"),
    [
        ({"algorithm": "concatenative"}, [[0, 1, 2], [3, 4, 5], [6], [7]]),
        ({"algorithm": "concatenative", "min_bin_count": 7}, [[0, 1], [3], [6], [7], [5], [4], [2]]),
        ({}, [[7, 5], [6, 0], [2, 3, 4, 1]]),
        ({"bin_count_multiple": 2}, [[7, 5], [6, 0], [2, 3, 4], [1]]),
        ({"min_bin_count": 5, "bin_count_multiple": 3}, [[7, 5], [6, 0], [2], [1], [4], [3]]),
        ({"algorithm": "MODIFIED_FIRST_FIT_DECREASING"}, [[7, 2], [0, 6], [5, 3, 1, 4]]),
    ],
)
def test_without_evening_the_bins_are_nemo_rls(options, bins):
    assert pack_sequences(EIGHT, 8, even_load=False, **options) == bins


def test_evening_keeps_a_packing_and_orders_it_by_cost():
    for seed in range(400):
        rng = random.Random(seed)
        capacity = rng.choice([1, 10, 1000, 2**64 - 1])
        lengths = [rng.randint(1, max(capacity // rng.choice([1, 3, 20]), 1)) for _ in range(rng.randrange(60))]
        # Eighths add up exactly.
        costs = rng.choice([[rng.randrange(800) / 8 for _ in lengths], [rng.choice([0, -0.0, 1]) for _ in lengths]])
        options = {"algorithm": rng.choice(ALGORITHMS), "bin_count_multiple": rng.randint(1, 5), "seed": seed}
        try:
            plain = pack_sequences(lengths, capacity, even_load=False, **options)
        except ValueError:
            with pytest.raises(ValueError, match="cannot fill"):
                pack_sequences(lengths, capacity, costs=costs, **options)
            continue
        bins = pack_sequences(lengths, capacity, costs=costs, **options)
        assert sorted(itertools.chain(*bins)) == list(range(len(lengths))), seed
        assert len(bins) == len(plain) and all(bins), seed
        assert all(load <= capacity for load in totals(bins, lengths)), seed
        assert totals(bins, costs) == sorted(totals(bins, costs), reverse=True), seed
        assert bins == pack_sequences(lengths, capacity, costs=costs, **options), seed


def test_the_dearest_bin_is_near_the_cheapest_possible():
    ratios = []
    for seed in range(60):
        rng = random.Random(seed)
        lengths = [rng.randint(1, 12) for _ in range(8)]
        costs = [length**2 for length in lengths]
        capacity = max(*lengths, sum(lengths) // 3 + 3)
        bins = pack_sequences(lengths, capacity, costs=costs, min_bin_count=3)
        if len(bins) > 3:
            continue
        ways = (
            [[item for item, at in enumerate((0, *places)) if at == number] for number in range(3)]
            for places in itertools.product(range(3), repeat=7)
        )
        best = min(max(totals(way, costs)) for way in ways if max(totals(way, lengths)) <= capacity)
        ratios.append(max(totals(bins, costs)) / best)
    assert len(ratios) > 40 and max(ratios) < 1.3 and sum(ratios) / len(ratios) < 1.01


def test_full_bins_trade_a_long_item_for_several_short_ones():
    lengths = [4, 4] + [1] * 8
    costs = [length**2 for length in lengths]
    assert totals(pack_sequences(lengths, 8, costs=costs), costs) == [20, 20]


@pytest.mark.parametrize(("power", "limit"), [(1, 1.01), (2, 1.1)])
def test_ranks_wait_little(power, limit):
    rng = random.Random(1)
    lengths = [min(1 + int(rng.lognormvariate(6, 1)), 4096) for _ in range(300)]
    costs = [length**power for length in lengths]
    plain = pack_sequences(lengths, 8192, bin_count_multiple=8, even_load=False)
    even = pack_sequences(lengths, 8192, bin_count_multiple=8, costs=None if power == 1 else costs)
    assert slowest_over_mean(even, costs, 8) < limit < slowest_over_mean(plain, costs, 8)


def test_no_items_and_empty_items():
    assert pack_sequences([], 8, bin_count_multiple=2) == []
    assert sorted(pack_sequences([0, 0], 0, min_bin_count=2)) == [[0], [1]]


@pytest.mark.parametrize(("library", "make"), [("numpy", "array"), ("torch", "tensor")])
def test_arrays_give_what_lists_do(library, make):
    array = getattr(pytest.importorskip(library), make)
    lengths = array(EIGHT)
    wanted = pack_sequences(EIGHT, 8, costs=[length**2 / 2 for length in EIGHT])
    assert pack_sequences(lengths, lengths.max() + 3, costs=lengths**2 / 2) == wanted
    assert pack_sequences(list(lengths), 8, costs=list(lengths**2 / 2)) == wanted
    assert pack_sequences(lengths[::2], 8) == pack_sequences(iter(EIGHT[::2]), 8)
    with pytest.raises(ValueError, match="lengths has 2 dimensions"):
        pack_sequences(lengths.reshape(2, 4), 8)
    with pytest.raises(TypeError, match=r"item 0 has the length 2\.0"):
        pack_sequences(lengths / 2, 8)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"lengths": [1, 9]}, ValueError, "item 1 has length 9, which is over the capacity of 8"),
        ({"lengths": [1, -1]}, ValueError, "item 1 has the length -1"),
        ({"lengths": [1, 2**64]}, ValueError, "item 1 has the length"),
        ({"lengths": [1, 1.5]}, TypeError, "item 1 has the length 1.5"),
        ({"lengths": [1, None]}, TypeError, "item 1 has the length None"),
        ({"lengths": [1, True]}, TypeError, "item 1 has the length True"),
        ({"lengths": {1: 2}}, TypeError, "lengths is of type dict"),
        ({"lengths": 3}, TypeError, "lengths is of type int"),
        ({"costs": [1]}, ValueError, "1 costs for 2 items"),
        ({"costs": [1, -1]}, ValueError, "item 1 has the cost -1"),
        ({"costs": [1, float("nan")]}, ValueError, "item 1 has the cost NaN"),
        ({"costs": [1, 10**400]}, ValueError, "item 1 has the cost"),
        ({"costs": [1, 1.7e308]}, ValueError, "with item 1, the costs overflow"),
        ({"costs": [1, "2"]}, TypeError, "item 1 has the cost '2'"),
        ({"costs": [1, 2], "even_load": False}, ValueError, "costs have no effect"),
        ({"capacity": -1}, ValueError, "capacity is -1"),
        ({"capacity": 8.0}, TypeError, "capacity is 8.0"),
        ({"algorithm": "best"}, ValueError, "algorithm 'best' is none of concatenative"),
        ({"algorithm": None}, TypeError, "algorithm is None"),
        ({"min_bin_count": 3}, ValueError, "2 items cannot fill 3 bins"),
        ({"min_bin_count": 2**63}, ValueError, "min_bin_count is"),
        ({"bin_count_multiple": 0}, ValueError, "bin_count_multiple is 0"),
        ({"seed": -1}, ValueError, "seed is -1"),
    ],
)
def test_bad_input_is_named(arguments, error, message):
    with pytest.raises(error, match=message):
        pack_sequences(**{"lengths": [1, 2], "capacity": 8, **arguments})


def test_packing_needs_neither_torch_nor_numpy():
    program = """
import sys
sys.modules.update(torch=None, numpy=None)
import ucc_rs
assert ucc_rs.pack_sequences([1, 2], 3) == list(ucc_rs.PackedBatchSampler([1, 2], 3, shuffle=False)) == [[0, 1]]
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=60)


def test_a_million_items_in_a_few_bins():
    """Bins of very many items are where a quadratic step would never end."""
    lengths = random.Random(0).choices(range(1, 1025), k=10**6)
    costs = [length**2 for length in lengths]
    bins = pack_sequences(lengths, 10**8, costs=costs, bin_count_multiple=8)
    assert sum(map(len, bins)) == len(lengths)
