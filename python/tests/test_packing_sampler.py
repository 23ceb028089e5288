"""`PackedBatchSampler`, with all ranks' samplers side by side."""

import itertools
import pickle
import random

import pytest

from ucc_rs import PackedBatchSampler, pack_sequences

LENGTHS = random.Random(0).choices(range(1, 60), k=500)


def steps(samplers, epoch):
    for sampler in samplers:
        sampler.set_epoch(epoch)
    result = list(zip(*samplers, strict=True))
    assert all(len(sampler) == len(result) for sampler in samplers)
    return result


@pytest.mark.parametrize("ranks", [1, 3, 8])
@pytest.mark.parametrize(
    "algorithm", ["concatenative", "first_fit_decreasing", "first_fit_shuffle", "modified_first_fit_decreasing"]
)
def test_each_epoch_has_each_item_once_in_new_batches(ranks, algorithm):
    samplers = [PackedBatchSampler(LENGTHS, 128, algorithm=algorithm, rank=it, world_size=ranks) for it in range(ranks)]
    epochs = [steps(samplers, epoch) for epoch in range(3)]
    batches = [{frozenset(batch) for step in epoch for batch in step} for epoch in epochs]
    for epoch in epochs:
        assert sorted(item for step in epoch for batch in step for item in batch) == list(range(len(LENGTHS)))
        assert all(0 < sum(LENGTHS[item] for item in batch) <= 128 for step in epoch for batch in step)
    assert len(batches[0] & batches[1]) < len(batches[0]) / 10
    assert steps(samplers, 0) == epochs[0]
    if algorithm.endswith("decreasing"):
        assert len(set(map(len, epochs))) == 1


def test_shuffling_keeps_bins_of_like_cost_in_one_step():
    rng = random.Random(1)
    costs = [rng.randrange(100) ** 3 for _ in LENGTHS]
    samplers = [PackedBatchSampler(LENGTHS, 64, costs=costs, rank=rank, world_size=4) for rank in range(4)]
    loads = [[sum(costs[item] for item in batch) for batch in step] for step in steps(samplers, 5)]
    ordered = sorted(map(sorted, loads))
    assert all(one[-1] <= other[0] for one, other in itertools.pairwise(ordered))
    assert list(map(sorted, loads)) not in (ordered, ordered[::-1])
    assert {step.index(max(step)) for step in loads} == {0, 1, 2, 3}


def test_without_shuffling_ranks_take_turns_at_the_bins():
    sampler = PackedBatchSampler(LENGTHS, 128, shuffle=False, rank=1, world_size=3)
    sampler.set_epoch(7)
    assert list(sampler) == pack_sequences(LENGTHS, 128, bin_count_multiple=3)[1::3]


def test_the_seed_and_the_epoch_are_not_interchangeable():
    assert steps([PackedBatchSampler(LENGTHS, 128, seed=1)], 0) != steps([PackedBatchSampler(LENGTHS, 128)], 1)


def test_a_sampler_shares_no_list_with_its_user():
    lengths = list(LENGTHS)
    sampler = PackedBatchSampler(lengths, 128)
    copy = pickle.loads(pickle.dumps(sampler))
    lengths.clear()
    next(iter(sampler)).clear()
    assert list(sampler) == list(copy) and steps([sampler], 1) == steps([copy], 1)


@pytest.mark.parametrize("workers", [0, 1])
def test_a_data_loader_takes_it(workers):
    data = pytest.importorskip("torch.utils.data")
    sampler = PackedBatchSampler(LENGTHS, 1024, rank=1, world_size=2)
    loader = data.DataLoader(range(len(LENGTHS)), batch_sampler=sampler, num_workers=workers)
    for epoch in range(2):
        sampler.set_epoch(epoch)
        assert [batch.tolist() for batch in loader] == list(sampler) and len(loader) == len(sampler)


def test_the_place_is_the_process_groups():
    dist = pytest.importorskip("torch.distributed")
    fake = pytest.importorskip("torch.testing._internal.distributed.fake_pg")
    dist.init_process_group("fake", store=fake.FakeStore(), rank=2, world_size=3)
    try:
        sampler = PackedBatchSampler(LENGTHS, 128)
    finally:
        dist.destroy_process_group()
    assert list(sampler) == list(PackedBatchSampler(LENGTHS, 128, rank=2, world_size=3))


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"lengths": [1] * 40 + [9, 1]}, ValueError, "item 40 has length 9"),
        ({"rank": 0, "world_size": 2}, ValueError, "3 items cannot fill 4 bins"),
        ({"rank": 2, "world_size": 2}, ValueError, "rank 2 is outside the world_size of 2"),
        ({"world_size": 3}, ValueError, "there is no rank"),
        ({"world_size": 0}, ValueError, "world_size is 0"),
        ({"rank": "0"}, TypeError, "rank is '0'"),
    ],
)
def test_bad_input_is_named(arguments, error, message):
    with pytest.raises(error, match=message):
        PackedBatchSampler(**{"lengths": [8, 8, 8], "capacity": 8, **arguments})
