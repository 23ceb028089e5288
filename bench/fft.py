"""Times a distributed 3-D FFT by mpi4py-fft: mpirun -n 2 python3 fft.py [EDGE...]

For each edge of the cube it prints the median time of a transform and its inverse, in milliseconds.
"""

import statistics
import sys

import numpy as np
from mpi4py import MPI  # type: ignore[import-not-found]
from mpi4py_fft import PFFT, newDistArray  # type: ignore[import-not-found]


def round_trip_ms(edge: int) -> float:
    world = MPI.COMM_WORLD
    fft = PFFT(world, (edge,) * 3, dtype=np.complex128, grid=(-1,))
    field, spectrum, back = (newDistArray(fft, forward) for forward in (False, True, False))
    field[:] = np.random.default_rng(world.rank).random(field.shape)
    times: list[float] = []
    for _ in range(max(7, 3_000_000 // edge**3)):
        world.Barrier()
        start = MPI.Wtime()
        fft.backward(fft.forward(field, spectrum), back)
        times.append(world.allreduce(MPI.Wtime() - start, MPI.MAX))
    if not np.allclose(field, back):
        sys.exit("the inverse transform did not give the field back")
    fft.destroy()
    return 1e3 * statistics.median(times)


if __name__ == "__main__":
    for length in map(int, sys.argv[1:] or ["16", "64", "192"]):
        took = round_trip_ms(length)
        if MPI.COMM_WORLD.rank == 0:
            print(f"{length}^3: {took:.3f} ms")
