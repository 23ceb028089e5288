/* Preloaded into a test program, this fails it unless some of its calls went to NCCL. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "nccl.h"

static void judge(int status, void *unused)
{
    (void)unused;
    if (status == 0 && nccl_calls() == 0) {
        fputs("FAILED: no call went to NCCL\n", stderr);
        _exit(1);
    }
}

__attribute__((constructor)) static void arm(void)
{
    on_exit(judge, NULL);
}
