/* A libucp.so.0 that serves the emulator's device memory. The real UCX that EMU_UCX_REAL names does
 * all the work, on the host's view of that memory. Only the calls that libucc makes are here. */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <ucp/api/ucp.h>

#include "../cuda_api.h"
#include "../emu.h"

enum { MOST = 4096 };

static void *real_ucx;
static atomic_long counts[EMU_UCX_COUNTERS];
static atomic_int next_mishap;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* The requests for device memory that have not been freed. */
static struct request {
    void *handle;
    ucp_worker_h worker;
} requests[MOST];
static int requests_len;
/* An endpoint does not say whose it is. Its worker is the last that this thread has progressed. */
static _Thread_local ucp_worker_h last_worker;

static void require(int condition, const char *otherwise)
{
    if (!condition) {
        fprintf(stderr, "GPU emulator: UCX: %s\n", otherwise);
        abort();
    }
}

__attribute__((constructor)) static void open_real_ucx(void)
{
    require(getenv("EMU_UCX_REAL") != NULL, "EMU_UCX_REAL is not set");
    real_ucx = dlopen(getenv("EMU_UCX_REAL"), RTLD_NOW);
    require(real_ucx != NULL, dlerror());
}

static void *driver_symbol(const char *name)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    require(driver != NULL, "device memory was named before CUDA was loaded");
    dlclose(driver);
    return dlsym(driver, name);
}

#define REAL(name) ((__typeof__(name) *)dlsym(real_ucx, #name))
#define DRIVER(name) ((__typeof__(name) *)driver_symbol(#name))

/* Their arguments are at most six integers or pointers, which pass through in registers. */
#define FORWARD(name) \
    long forward_##name(long a, long b, long c, long d, long e, long f) __asm__(#name); \
    long forward_##name(long a, long b, long c, long d, long e, long f) \
    { \
        return ((__typeof__(forward_##name) *)dlsym(real_ucx, #name))(a, b, c, d, e, f); \
    }
FORWARD(ucp_init_version) FORWARD(ucp_cleanup) FORWARD(ucp_get_version_string)
FORWARD(ucp_config_read) FORWARD(ucp_config_modify) FORWARD(ucp_config_release)
FORWARD(ucp_dt_create_generic) FORWARD(ucp_dt_destroy) FORWARD(ucp_context_print_info)
FORWARD(ucp_worker_create) FORWARD(ucp_worker_destroy)
FORWARD(ucp_worker_get_address) FORWARD(ucp_worker_release_address) FORWARD(ucp_worker_get_efd)
FORWARD(ucp_worker_set_am_recv_handler) FORWARD(ucp_am_data_release) FORWARD(ucp_worker_signal)
FORWARD(ucp_ep_create) FORWARD(ucp_ep_query) FORWARD(ucp_ep_evaluate_perf)
FORWARD(ucp_ep_flush_nbx) FORWARD(ucp_ep_close_nbx) FORWARD(ucp_request_check_status)
FORWARD(ucs_status_string) FORWARD(ucs_log_push_handler) FORWARD(ucs_log_pop_handler)
FORWARD(ucm_set_event_handler) FORWARD(ucm_unset_event_handler)

long emu_ucx_count(emu_ucx_counter_t counter) { return counts[counter]; }
void emu_ucx_mishap(int mishap) { next_mishap = mishap; }

static void require_context(const char *otherwise)
{
    CUcontext current = NULL;
    require(DRIVER(cuCtxGetCurrent)(&current) == CUDA_SUCCESS && current, otherwise);
}

static void *view(const void *pointer, size_t bytes)
{
    require_context("device memory was given with no current context");
    return DRIVER(emu_device_view)(pointer, bytes, "UCX");
}

ucs_status_t ucp_context_query(ucp_context_h context, ucp_context_attr_t *facts)
{
    ucs_status_t status = REAL(ucp_context_query)(context, facts);
    if (facts->field_mask & UCP_ATTR_FIELD_MEMORY_TYPES && !getenv("EMU_UCX_NO_CUDA"))
        facts->memory_types |= 1 << UCS_MEMORY_TYPE_CUDA;
    return status;
}

static int is_for_host(const ucp_request_param_t *given)
{
    require(given->op_attr_mask & UCP_OP_ATTR_FIELD_MEMORY_TYPE, "a message lacks its memory type");
    return given->memory_type == UCS_MEMORY_TYPE_HOST;
}

static ucp_request_param_t as_host(const ucp_request_param_t *given, const void *at)
{
    require(given->memory_type == UCS_MEMORY_TYPE_CUDA && !getenv("EMU_UCX_NO_CUDA"),
            "this type of memory is not served");
    counts[EMU_UCX_LAST_ADDRESS] = (long)at;
    return (ucp_request_param_t){.op_attr_mask = given->op_attr_mask, .flags = given->flags,
                                 .memory_type = UCS_MEMORY_TYPE_HOST};
}

static ucs_status_ptr_t started(ucs_status_ptr_t request, emu_ucx_counter_t counter)
{
    counts[counter]++;
    if (UCS_PTR_IS_PTR(request)) {
        pthread_mutex_lock(&lock);
        require(requests_len < MOST, "there are too many requests");
        requests[requests_len++] = (struct request){request, last_worker};
        pthread_mutex_unlock(&lock);
    }
    if (next_mishap > 0)
        raise(atomic_exchange(&next_mishap, 0));
    return request;
}

ucs_status_ptr_t ucp_am_send_nbx(ucp_ep_h ep, unsigned id, const void *header, size_t header_bytes,
                                 const void *data, size_t bytes, const ucp_request_param_t *given)
{
    counts[EMU_UCX_MESSAGES]++;
    counts[EMU_UCX_LONG_MESSAGES] += bytes >= 1024 || given->op_attr_mask & UCP_OP_ATTR_FIELD_DATATYPE;
    if (is_for_host(given))
        return REAL(ucp_am_send_nbx)(ep, id, header, header_bytes, data, bytes, given);
    ucp_request_param_t params = as_host(given, data);
    if (next_mishap == EMU_UCX_REFUSE_SENDS ||
        atomic_compare_exchange_strong(&next_mishap, &(int){EMU_UCX_REFUSE_ONE_SEND}, 0))
        return started(UCS_STATUS_PTR(UCS_ERR_IO_ERROR), EMU_UCX_SENDS);
    if (next_mishap == EMU_UCX_SEND_EAGERLY)
        params.flags = UCP_AM_SEND_FLAG_EAGER;
    data = view(data, bytes);
    return started(REAL(ucp_am_send_nbx)(ep, id, header, header_bytes, data, bytes, &params),
                   EMU_UCX_SENDS);
}

ucs_status_ptr_t ucp_am_recv_data_nbx(ucp_worker_h worker, void *message, void *into, size_t bytes,
                                      const ucp_request_param_t *given)
{
    if (is_for_host(given))
        return REAL(ucp_am_recv_data_nbx)(worker, message, into, bytes, given);
    ucp_request_param_t params = as_host(given, into);
    into = view(into, bytes);
    return started(REAL(ucp_am_recv_data_nbx)(worker, message, into, bytes, &params),
                   EMU_UCX_RECEIVES);
}

void ucp_request_free(void *request)
{
    pthread_mutex_lock(&lock);
    for (int at = 0; at < requests_len; at++)
        if (requests[at].handle == request)
            requests[at] = requests[--requests_len];
    pthread_mutex_unlock(&lock);
    REAL(ucp_request_free)(request);
}

static void require_context_if_busy(ucp_worker_h worker)
{
    int busy = 0;
    last_worker = worker;
    pthread_mutex_lock(&lock);
    for (int at = 0; at < requests_len; at++)
        busy |= requests[at].worker == worker;
    pthread_mutex_unlock(&lock);
    if (busy)
        require_context("a worker that moves device memory ran with no current context");
}

unsigned ucp_worker_progress(ucp_worker_h worker)
{
    require_context_if_busy(worker);
    return REAL(ucp_worker_progress)(worker);
}

ucs_status_t ucp_worker_arm(ucp_worker_h worker)
{
    require_context_if_busy(worker);
    return REAL(ucp_worker_arm)(worker);
}
