/* Compares the layer's table of constants with the header of the MPI that this is built for. */
#include <dlfcn.h>
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>

#if defined MPI_ABI_VERSION
#define COLUMN(open_mpi, mpich, standard) (standard)
#define HANDLE(object) (intptr_t)(object)
#elif defined OPEN_MPI
#define COLUMN(open_mpi, mpich, standard) (open_mpi)
#define HANDLE(object) (intptr_t)(object)
#else
#define COLUMN(open_mpi, mpich, standard) (mpich)
#define HANDLE(object) (intptr_t)(uint32_t)(object)
#endif

static int compared, wrong;

static void compare(const char *name, intptr_t in_header, intptr_t in_table)
{
    compared++;
    if (in_header != in_table) wrong++, printf("%s is %#lx, but our table has %#lx\n", name, in_header, in_table);
}

#define INTEGER(name, ...) compare(#name, (intptr_t)(name), COLUMN(__VA_ARGS__));
/* MPICH's header makes a type that its build lacks the null one. */
#define OBJECT(name, symbol, mpich, standard)                                        \
    if (HANDLE(name) != HANDLE(MPI_DATATYPE_NULL) || !__builtin_strcmp(#name, "MPI_DATATYPE_NULL")) \
        compare(#name, HANDLE(name), COLUMN((intptr_t)dlsym(RTLD_DEFAULT, symbol), mpich, standard));

int main(void)
{
#include "constants.inc"
    printf("%d constants compared, %d wrong\n", compared, wrong);
    return wrong || compared < 100;
}
