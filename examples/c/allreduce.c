// A first program: every rank gets the sum of all ranks' numbers.
//
//     ucc_run -n 4 ./allreduce

#include "job.h"

int main(void)
{
    struct job job = join();

    int32_t mine = job.rank + 1, sum = 0;
    ucc_coll_args_t args = {
        .coll_type = UCC_COLL_TYPE_ALLREDUCE,
        .op = UCC_OP_SUM,
        .src.info = {&mine, 1, UCC_DT_INT32, UCC_MEMORY_TYPE_HOST},
        .dst.info = {&sum, 1, UCC_DT_INT32, UCC_MEMORY_TYPE_HOST},
    };
    ucc_coll_req_h request;
    CHECK(ucc_collective_init(&args, &request, job.team));
    CHECK(ucc_collective_post(request));
    WAIT(job, ucc_collective_test(request));
    CHECK(ucc_collective_finalize(request));

    printf("rank %d of %d: the sum is %d\n", job.rank, job.size, sum);
    leave(job);
    return EXIT_SUCCESS;
}
