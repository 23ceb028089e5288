"""Collectives from mpi4py, which loads its MPI locally and asks for MPI_THREAD_MULTIPLE."""

from array import array

from mpi4py import MPI

comm = MPI.COMM_WORLD.Dup()
rank, size = comm.rank, comm.size
assert MPI.Query_thread() == MPI.THREAD_MULTIPLE

sums = array("d", range(50_000))
comm.Allreduce(MPI.IN_PLACE, sums)
assert sums == array("d", range(0, 50_000 * size, size))

# A transpose by subarrays, as in mpi4py-fft.
rows = array("i", range(100 * rank, 100 * rank + 2 * size))
columns = array("i", [0] * 2 * size)
types = [
    MPI.INT.Create_subarray([2, size], [2, 1], [0, i]).Commit() for i in range(size)
]
comm.Alltoallw(
    [rows, [1] * size, [0] * size, types],
    [columns, [2] * size, [8 * i for i in range(size)], [MPI.INT] * size],
)
assert list(columns) == [
    100 * i + size * row + rank for i in range(size) for row in range(2)
]
for datatype in types:
    datatype.Free()

# Each of these is two calls: one for the lengths of the pickles, and one for their bytes.
assert comm.bcast({"from": rank}, root=1) == {"from": 1}
assert comm.allgather("x" * rank) == ["x" * i for i in range(size)]

largest = array("l", [rank])
comm.Iallreduce(MPI.IN_PLACE, largest, MPI.MAX).Wait()
assert largest[0] == size - 1

comm.Free()
if rank == 0:
    print("to be served: 7 to 7 calls", flush=True)
