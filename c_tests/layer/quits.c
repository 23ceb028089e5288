/* Rank 1 ends the job with status 7, while the others wait for it in an allreduce.
 *   quits abort|exit FILE
 * Each of those notes there which signal has ended it, as a launcher may no longer pass output on. */
#include <fcntl.h>
#include <mpi.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int notes;

static void ended(int signal)
{
    const char *line = signal == SIGTERM ? "saved on SIGTERM\n" : "would dump core\n";
    _exit(write(notes, line, strlen(line)) < 0 ? 1 : 128 + signal);
}

int main(int argc, char **argv)
{
    int rank, sum;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    notes = open(argv[2], O_WRONLY | O_APPEND);
    signal(SIGTERM, ended);
    signal(SIGABRT, ended);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1) {
        signal(SIGTERM, SIG_DFL);
        /* By then the others are looking for dead peers. */
        usleep(600000);
        strcmp(argv[1], "exit") == 0 ? exit(7) : (void)MPI_Abort(MPI_COMM_WORLD, 7);
    }
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    return MPI_Finalize();
}
