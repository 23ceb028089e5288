"""Every collective, on every kind of tensor, against answers that each rank computes for itself."""

import functools
import itertools
import warnings

import pytest
from launcher import launch

torch = pytest.importorskip("torch")
dist = torch.distributed
Op = dist.ReduceOp

DTYPES = [
    *(torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64),
    *(torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.float8_e4m3fn),
    *(torch.complex64, torch.complex128),
]
CHECKS = []


def check(function):
    CHECKS.append(function)
    return function


def values(seed, shape=(6, 2), dtype=torch.float32):
    """Small whole numbers, whose sums and products are exact in any order."""
    generator = torch.Generator().manual_seed(seed)
    real = torch.randint(0, 3, shape, generator=generator)
    if dtype.is_complex:
        return torch.complex(real.double(), torch.randint(0, 3, shape, generator=generator).double()).to(dtype)
    return real.to(dtype)


def strided(tensor):
    wide = torch.zeros((*tensor.shape, 2), dtype=tensor.dtype)
    return wide[..., 1].copy_(tensor)


def transposed(tensor):
    return tensor.mT.contiguous().mT


def conjugated(tensor):
    return tensor.conj().resolve_conj().conj()


def needing_grad(tensor):
    return strided(tensor).detach().requires_grad_()


def same(actual, expected):
    if isinstance(actual, list | tuple):
        assert len(actual) == len(expected)
        for pair in zip(actual, expected, strict=True):
            same(*pair)
        return
    assert actual.shape == expected.shape
    wide = torch.complex128
    assert torch.equal(actual.detach().to(wide).resolve_conj(), expected.to(wide)), f"{actual} is not {expected}"


def finish(work):
    if work is not None:
        assert work.wait() and work.is_completed()


def move_and_sum(me, size, shape, dtype, form, async_op):
    """One round of all collectives, on tensors that `form` lays out."""
    ranks, root, how = range(size), size - 1, {"async_op": async_op}
    whole = (shape[0] * size, *shape[1:])

    def of(rank, to=0):
        return values(rank * 10 + to, shape, dtype)

    def blank(shape=shape):
        return form(torch.ones(shape).to(dtype))

    def total(parts):
        summed = sum(part.to(torch.complex128 if dtype.is_complex else torch.float64) for part in parts)
        return summed.to(dtype)

    tensor = form(of(me))
    finish(dist.broadcast(tensor, root, **how))
    same(tensor, of(root))

    outputs = [blank() for _ in ranks]
    finish(dist.gather(form(of(me)), outputs if me == root else None, root, **how))
    if me == root:
        same(outputs, [of(rank) for rank in ranks])

    tensor = blank()
    finish(dist.reduce_scatter(tensor, [form(of(me, to)) for to in ranks], **how))
    same(tensor, total(of(rank, me) for rank in ranks))

    tensor = blank()
    finish(dist.reduce_scatter_tensor(tensor, form(torch.cat([of(me, to) for to in ranks])), **how))
    same(tensor, total(of(rank, me) for rank in ranks))

    tensor = form(of(me))
    finish(dist.all_reduce(tensor, **how))
    same(tensor, total(of(rank) for rank in ranks))

    tensor = form(of(me))
    finish(dist.reduce(tensor, root, **how))
    same(tensor, total(of(rank) for rank in ranks) if me == root else of(me))

    outputs = [blank() for _ in ranks]
    finish(dist.all_gather(outputs, form(of(me)), **how))
    same(outputs, [of(rank) for rank in ranks])

    tensor = blank(whole)
    finish(dist.all_gather_into_tensor(tensor, form(of(me)), **how))
    same(tensor, torch.cat([of(rank) for rank in ranks]))

    tensor = blank()
    finish(dist.scatter(tensor, [form(of(me, to)) for to in ranks] if me == root else None, root, **how))
    same(tensor, of(root, me))

    outputs = [blank() for _ in ranks]
    finish(dist.all_to_all(outputs, [form(of(me, to)) for to in ranks], **how))
    same(outputs, [of(rank, me) for rank in ranks])

    tensor = blank(whole)
    finish(dist.all_to_all_single(tensor, form(torch.cat([of(me, to) for to in ranks])), **how))
    same(tensor, torch.cat([of(rank, me) for rank in ranks]))

    if size > 1:
        tensor = blank()
        for work in [dist.irecv(tensor, (me - 1) % size), dist.isend(form(of(me)), (me + 1) % size)]:
            finish(work)
        same(tensor, of((me - 1) % size))


@check
def dtypes(me, size):
    for dtype, form in itertools.product(DTYPES, [torch.clone, strided]):
        move_and_sum(me, size, (6, 2), dtype, form, async_op=False)


@check
def layouts(me, size):
    for form, async_op in itertools.product([torch.clone, strided, transposed, needing_grad], [False, True]):
        move_and_sum(me, size, (6, 2), torch.float32, form, async_op)
    with torch.inference_mode():
        move_and_sum(me, size, (6, 2), torch.float32, strided, async_op=True)


@check
def lazy_signs(me, size):
    """Through the group's methods, as most of PyTorch's functions refuse a conjugated tensor."""
    everyone = [values(rank, dtype=torch.complex64) for rank in range(size)]
    tensor, outputs = conjugated(everyone[me]), [conjugated(it * 0) for it in everyone]
    dist.group.WORLD.allgather([outputs], [tensor]).wait()
    dist.group.WORLD.allreduce([tensor]).wait()
    same([tensor, outputs], [sum(everyone), everyone])
    negated = torch.tensor([1j * me]).conj().imag
    dist.all_reduce(negated)
    same(negated, torch.tensor([-sum(range(size))]))


@check
def lengths(me, size):
    for shape, async_op in itertools.product([(0, 2), (3, 0), (1, 1), (70_001, 1)], [False, True]):
        move_and_sum(me, size, shape, torch.float32, torch.clone, async_op)
    scalar = torch.tensor(me)
    dist.all_reduce(scalar)
    same(scalar, torch.tensor(sum(range(size))))


@check
def operations(me, size):
    arithmetic = {Op.SUM: torch.add, Op.PRODUCT: torch.mul, Op.MIN: torch.minimum, Op.MAX: torch.maximum}
    bitwise = {Op.BAND: torch.bitwise_and, Op.BOR: torch.bitwise_or, Op.BXOR: torch.bitwise_xor}
    for dtype in [dtype for dtype in DTYPES if not dtype.is_complex]:
        exact = torch.float64 if dtype.is_floating_point else dtype
        for op, combine in (arithmetic if dtype.is_floating_point else arithmetic | bitwise).items():
            tensor = values(me, dtype=dtype)
            dist.all_reduce(tensor, op)
            same(tensor, functools.reduce(combine, [values(rank, dtype=exact) for rank in range(size)]))

    tensor = values(me) * size
    dist.all_reduce(tensor, Op.AVG)
    torch.testing.assert_close(tensor, sum(values(rank) for rank in range(size)))

    tensor = values(me, dtype=torch.complex64)
    dist.group.WORLD.allreduce([tensor], Op.PRODUCT).wait()
    same(tensor, functools.reduce(torch.mul, [values(rank, dtype=torch.complex64) for rank in range(size)]))

    for factor in (me + 1.0, torch.tensor([me + 1.0])):
        op, tensor, source = dist._make_nccl_premul_sum(factor), strided(values(me)), values(me).repeat(size, 1)
        expected = sum(values(rank) * (rank + 1) for rank in range(size))
        dist.all_reduce(tensor, op)
        same(tensor, expected)
        dist.reduce_scatter_tensor(tensor.zero_(), source, op)
        same([tensor, source], [expected, values(me).repeat(size, 1)])


@check
def uneven(me, size):
    ranks = range(size)
    outputs = [torch.empty(rank, 2) for rank in ranks]
    dist.all_gather(outputs, values(me, (me, 2)))
    same(outputs, [values(rank, (rank, 2)) for rank in ranks])

    output = torch.empty(me, 2)
    dist.reduce_scatter(output, [values(me, (to, 2)) for to in ranks])
    same(output, sum(values(rank, (me, 2)) for rank in ranks))

    # The same total with other splits must not be taken for a repeated call.
    for shift in range(3):
        sent = [values(me * 10 + to, ((me + 2 * to + shift) % 3, 2)) for to in ranks]
        due = [values(rank * 10 + me, ((rank + 2 * me + shift) % 3, 2)) for rank in ranks]
        output = torch.empty_like(torch.cat(due))
        dist.all_to_all_single(output, torch.cat(sent), [len(it) for it in due], [len(it) for it in sent])
        same(output, torch.cat(due))
        outputs = [torch.empty_like(it) for it in due]
        dist.all_to_all(outputs, sent)
        same(outputs, due)


@check
def aliased(me, size):
    everyone = torch.cat([values(rank) for rank in range(size)])
    whole = torch.zeros_like(everyone)
    dist.all_gather_into_tensor(whole, whole.chunk(size)[me].copy_(values(me)))
    same(whole, everyone)
    dist.reduce_scatter_tensor(whole.chunk(size)[me], whole)
    same(whole.chunk(size)[me], values(me) * size)
    dist.all_to_all_single(whole.copy_(everyone), whole)
    same(whole, values(me).repeat(size, 1))
    outputs = [values(me) for _ in range(size)]
    dist.all_gather(outputs, outputs[0])
    same(torch.cat(outputs), everyone)


@check
def coalesced(me, size):
    ranks, shapes = range(size), [(3,), (2, 2)]
    tensors = [values(me, shape) for shape in shapes]
    dist.all_reduce_coalesced(tensors, async_op=True).wait()
    same(tensors, [sum(values(rank, shape) for rank in ranks) for shape in shapes])

    outputs = [[torch.empty(shape) for shape in shapes] for _ in ranks]
    dist.all_gather_coalesced(outputs, [values(me, shape) for shape in shapes])
    same(outputs, [[values(rank, shape) for shape in shapes] for rank in ranks])

    wholes, parts = [torch.empty(size * n) for n in (1, 2)], [torch.empty(n) for n in (1, 2)]
    with dist._coalescing_manager():
        for whole, part in zip(wholes, parts, strict=True):
            dist.all_gather_into_tensor(whole, values(me, part.shape))
    with dist._coalescing_manager(device=torch.device("cpu"), async_ops=True) as manager:
        for whole, part in zip(wholes, parts, strict=True):
            dist.reduce_scatter_tensor(part, whole)
    manager.wait()
    same(parts, [values(me, part.shape) * size for part in parts])


@check
def sparse(me, size):
    def of(rank):
        return (values(rank, (5, 3)) * (values(rank + 50, (5, 1)) > 0) * rank).to_sparse(1)

    tensor = of(me)
    result = dist.all_reduce(tensor, async_op=True).get_future().wait()
    same([tensor.to_dense(), result[0].to_dense()], [sum(of(rank).to_dense() for rank in range(size))] * 2)


@check
def objects(me, size):
    everyone, gathered, box = [{"rank": "x" * rank} for rank in range(size)], [None] * size, [None]
    dist.all_gather_object(gathered, everyone[me])
    assert gathered == everyone
    gathered = [None] * size
    dist.gather_object(everyone[me], gathered if me == 0 else None)
    assert me != 0 or gathered == everyone
    dist.scatter_object_list(box, everyone)
    assert box == [everyone[me]]
    dist.broadcast_object_list(box, size - 1)
    assert box == everyone[-1:]
    if me == 0 and size > 1:
        assert dist.recv_object_list(box, 1) == 1 and box == ["hello"]
    elif me == 1:
        dist.send_object_list(["hello"], 0)


@check
def messages(me, size):
    after, before = (me + 1) % size, (me - 1) % size
    received = [torch.empty(100_000), torch.empty(3)]
    batch = [dist.P2POp(dist.irecv, tensor, before) for tensor in received]
    batch += [dist.P2POp(dist.isend, values(me, tensor.shape), after) for tensor in received]
    for work in dist.batch_isend_irecv(batch):
        work.wait()
    same(received, [values(before, tensor.shape) for tensor in received])
    if size == 1:
        return

    tags = [0, 1, 1 << 16, (1 << 16) + 1, 2**31 - 1]
    sends = [dist.isend(torch.tensor([tag, turn]), after, tag=tag) for turn in range(2) for tag in tags]
    dist.barrier()
    for tag, turn in itertools.product(reversed(tags), range(2)):
        tensor = torch.empty(2, dtype=torch.int64)
        assert dist.recv(tensor, before, tag=tag) == before
        assert tensor.tolist() == [tag, turn]
    for work in sends:
        work.wait()

    for tag, length in enumerate([0, 3, 1_000_000]):
        if me != 0:
            dist.send(values(me, (length,)), 0, tag=tag)
            continue
        tensors = [strided(torch.empty(length)) for _ in range(1, size)]
        works = [dist.irecv(tensor, tag=tag) for tensor in tensors[1:]]
        sources = [dist.recv(tensors[0], tag=tag)] + [work.wait() and work._source_rank() for work in works]
        assert sorted(sources) == list(range(1, size))
        same(tensors, [values(source, (length,)) for source in sources])


@check
def groups(me, size):
    for members in ([0], list(range(size))[1:], list(range(size))[::2], list(range(size))[::2]):
        group = dist.new_group(members) if members else None
        if me in members:
            tensor = torch.tensor([me])
            dist.all_reduce(tensor, group=group)
            assert tensor.item() == sum(members)
            dist.broadcast(tensor.fill_(me), members[-1], group)
            assert tensor.item() == members[-1]
            assert dist.get_backend(group) == group.name() == "ucc_rs"
            dist.destroy_process_group(group)


@check
def gloo_agrees(me, size):
    gloo = dist.new_group(backend="gloo")
    for op in (Op.SUM, Op.PRODUCT, Op.MAX):
        ours = torch.randn(300_000, generator=torch.Generator().manual_seed(me))
        theirs = ours.clone()
        dist.all_reduce(ours, op)
        dist.all_reduce(theirs, op, gloo)
        torch.testing.assert_close(ours, theirs)


@check
def functional(me, size):
    from torch.distributed import _functional_collectives as functional

    world, ranks = dist.group.WORLD, range(size)
    mine, total = values(me, (size, 2)), sum(values(rank, (size, 2)) for rank in ranks)
    everyone = torch.cat([values(rank, (size, 2)) for rank in ranks])
    same(functional.all_reduce(mine, "sum", world) + 0, total)
    same(functional.broadcast(mine, 0, world) + 0, values(0, (size, 2)))
    same(functional.all_gather_tensor(mine, 0, world) + 0, everyone)
    same(functional.reduce_scatter_tensor(mine, "sum", 0, world) + 0, total[me : me + 1])
    same(functional.all_to_all_single(mine, None, None, world) + 0, everyone[me::size])
    same([it + 0 for it in functional.all_reduce_coalesced([mine, mine], "sum", world)], [total] * 2)
    same([it + 0 for it in functional.all_gather_into_tensor_coalesced([mine, mine], world)], [everyone] * 2)
    pending = functional.all_reduce(mine, "sum", world)
    dist.all_reduce(pending)
    same(pending + 0, total * size)


@check
def mesh(me, size):
    from torch.distributed.device_mesh import init_device_mesh

    rows = 2 if size % 2 == 0 else 1
    grid = init_device_mesh("cpu", (rows, size // rows), mesh_dim_names=("a", "b"))
    for name in ("a", "b"):
        tensor = torch.tensor([me])
        dist.all_reduce(tensor, group=grid.get_group(name))
        assert tensor.item() == grid[name].mesh.sum()


@check
def futures(me, size):
    def again(future):
        return dist.all_reduce(future.value()[0], async_op=True).get_future().wait()[0]

    for length in (2, 300_000):
        work = dist.all_reduce(strided(torch.ones(length)), async_op=True)
        same(work.get_future().then(again).wait(), torch.full((length,), size * size))

    tensors = [torch.full((1 << (index % 16),), index) for index in range(200)]
    for work in reversed([dist.all_reduce(tensor, async_op=True) for tensor in tensors]):
        work.wait()
    assert all((tensor == index * size).all() for index, tensor in enumerate(tensors))


@check
def barriers(me, size):
    dist.barrier()
    dist.barrier(async_op=True).wait()
    dist.group.WORLD.monitored_barrier()


@check
def bad_arguments(me, size):
    world, good, freed = dist.group.WORLD, torch.zeros(2 * size), torch.zeros(9)[1:]
    freed.untyped_storage().resize_(0)
    refused = [
        lambda: dist.all_reduce(good, Op.BAND),
        lambda: dist.all_reduce(good.bool(), Op.AVG),
        lambda: dist.all_reduce(freed),
        lambda: dist.all_reduce(torch.zeros(1).expand(5)),
        lambda: dist.all_reduce(torch.zeros(2, device="meta")),
        lambda: dist.all_reduce(good.to_sparse(), Op.MAX),
        lambda: dist.broadcast(good.to_sparse(), 0),
        lambda: world.broadcast([good], size),
        lambda: world.allreduce([good, good]),
        lambda: world.send([good], -1, 0),
        lambda: world.recv([good], size, 0),
        lambda: world.send([good], 0, 1 << 32),
        lambda: dist.all_gather([good] * (size + 1), good),
        lambda: dist.all_gather([good[1:]] * size, good),
        lambda: dist.all_gather_into_tensor(good[1:], torch.zeros(2)),
        lambda: dist.all_gather_into_tensor(good, torch.zeros(1, dtype=torch.float64)),
        lambda: dist.reduce_scatter_tensor(torch.zeros(1), good),
        lambda: dist.reduce_scatter(torch.zeros(1), [good] * size),
        lambda: dist.all_to_all_single(torch.zeros(size), good),
        lambda: dist.all_to_all_single(good, good.clone(), [3] * size, [2] * size),
        lambda: dist.all_to_all_single(good, good.clone(), [-2] * size, [2] * size),
    ]
    # One rank's mistakes take no place in the group's order.
    for call in refused if me == 0 else []:
        with pytest.raises(ValueError):
            call()
    dist.all_reduce(good.add_(1))
    same(good, torch.full_like(good, size))


@check
def messages_go_to_the_earliest_receive_that_accepts_them(me, size):
    sources = [None, 1, None, None, 1, 1] * 4
    for tag in range(0 if size == 1 else 20):
        tensors = [torch.zeros(1) for _ in sources]
        # In every other round, the messages arrive while the receives are being posted.
        if tag % 2:
            dist.barrier()
        works = [
            dist.irecv(tensor, source, tag=tag) for tensor, source in zip(tensors, sources, strict=True) if me == 0
        ]
        if not tag % 2:
            dist.barrier()
        for number in range(len(sources) if me == 1 else 0):
            dist.send(torch.tensor([float(number)]), 0, tag=tag)
        for number, work in reversed(list(enumerate(works))):
            work.wait()
            assert tensors[number].item() == number


def run_checks():
    warnings.simplefilter("ignore", FutureWarning)
    for function in CHECKS:
        function(dist.get_rank(), dist.get_world_size())


@pytest.mark.parametrize("ranks", [1, 2, 3, 4])
def test_collectives(ranks):
    launch(run_checks, ranks)
