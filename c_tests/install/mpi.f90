! The twin of mpi.c.
program count_ranks
  implicit none
  include 'mpif.h'
  integer :: ranks, counted, error
  call MPI_Init(error)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
  call MPI_Allreduce(1, counted, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
  call MPI_Finalize(error)
  if (counted /= ranks) error stop 'the sum is wrong'
end program
