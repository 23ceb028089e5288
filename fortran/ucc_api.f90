! Generated from the C headers by fortran/generate. Do not edit.

! The constants, types and functions of ucc.h and uccx.h, which document them.
! These are not in the library, so ucc_inline has them:
!   UCC_BIT
!   UCC_MASK
!   UCC_PREDEFINED_DT
!   UCC_VERSION
!   ucc_init
!   ucc_collective_test
module ucc_api
  use, intrinsic :: iso_c_binding
  implicit none
  private

  integer, parameter, public :: ucc_status_t = c_int
  integer(ucc_status_t), parameter, public :: UCC_OK = 0
  integer(ucc_status_t), parameter, public :: UCC_INPROGRESS = 1
  integer(ucc_status_t), parameter, public :: UCC_OPERATION_INITIALIZED = 2
  integer(ucc_status_t), parameter, public :: UCC_ERR_NOT_SUPPORTED = -1
  integer(ucc_status_t), parameter, public :: UCC_ERR_NOT_IMPLEMENTED = -2
  integer(ucc_status_t), parameter, public :: UCC_ERR_INVALID_PARAM = -3
  integer(ucc_status_t), parameter, public :: UCC_ERR_NO_MEMORY = -4
  integer(ucc_status_t), parameter, public :: UCC_ERR_NO_RESOURCE = -5
  integer(ucc_status_t), parameter, public :: UCC_ERR_NO_MESSAGE = -6
  integer(ucc_status_t), parameter, public :: UCC_ERR_NOT_FOUND = -7
  integer(ucc_status_t), parameter, public :: UCC_ERR_TIMED_OUT = -8
  integer(ucc_status_t), parameter, public :: UCC_ERR_IO_ERROR = -9
  integer(ucc_status_t), parameter, public :: UCC_ERR_LAST = -100

  integer, parameter, public :: ucc_config_print_flags_t = c_int
  integer(ucc_config_print_flags_t), parameter, public :: UCC_CONFIG_PRINT_CONFIG = 1
  integer(ucc_config_print_flags_t), parameter, public :: UCC_CONFIG_PRINT_HEADER = 2
  integer(ucc_config_print_flags_t), parameter, public :: UCC_CONFIG_PRINT_DOC = 4
  integer(ucc_config_print_flags_t), parameter, public :: UCC_CONFIG_PRINT_HIDDEN = 8

  integer, parameter, public :: ucc_dt_type_t = c_int64_t
  integer(ucc_dt_type_t), parameter, public :: UCC_DATATYPE_PREDEFINED = 0
  integer(ucc_dt_type_t), parameter, public :: UCC_DATATYPE_GENERIC = 1
  integer(ucc_dt_type_t), parameter, public :: UCC_DATATYPE_SHIFT = 3
  integer(ucc_dt_type_t), parameter, public :: UCC_DATATYPE_CLASS_MASK = 7
  integer, parameter, public :: ucc_count_t = c_int64_t
  integer, parameter, public :: ucc_aint_t = c_int64_t
  integer, parameter, public :: ucc_coll_id_t = c_int16_t
  integer, parameter, public :: ucc_context_addr_len_t = c_size_t

  integer, parameter, public :: ucc_thread_mode_t = c_int
  integer(ucc_thread_mode_t), parameter, public :: UCC_THREAD_SINGLE = 0
  integer(ucc_thread_mode_t), parameter, public :: UCC_THREAD_FUNNELED = 1
  integer(ucc_thread_mode_t), parameter, public :: UCC_THREAD_MULTIPLE = 2

  integer, parameter, public :: ucc_coll_sync_type_t = c_int
  integer(ucc_coll_sync_type_t), parameter, public :: UCC_NO_SYNC_COLLECTIVES = 0
  integer(ucc_coll_sync_type_t), parameter, public :: UCC_SYNC_COLLECTIVES = 1

  integer(c_int64_t), parameter, public :: UCC_LIB_PARAM_FIELD_THREAD_MODE = 1
  integer(c_int64_t), parameter, public :: UCC_LIB_PARAM_FIELD_COLL_TYPES = 2
  integer(c_int64_t), parameter, public :: UCC_LIB_PARAM_FIELD_REDUCTION_TYPES = 4
  integer(c_int64_t), parameter, public :: UCC_LIB_PARAM_FIELD_SYNC_TYPE = 8

  integer(c_int64_t), parameter, public :: UCC_LIB_ATTR_FIELD_THREAD_MODE = 1
  integer(c_int64_t), parameter, public :: UCC_LIB_ATTR_FIELD_COLL_TYPES = 2
  integer(c_int64_t), parameter, public :: UCC_LIB_ATTR_FIELD_REDUCTION_TYPES = 4
  integer(c_int64_t), parameter, public :: UCC_LIB_ATTR_FIELD_SYNC_TYPE = 8

  integer, parameter, public :: ucc_context_type_t = c_int
  integer(ucc_context_type_t), parameter, public :: UCC_CONTEXT_EXCLUSIVE = 0
  integer(ucc_context_type_t), parameter, public :: UCC_CONTEXT_SHARED = 1

  integer, parameter, public :: ucc_mem_map_mode_t = c_int
  integer(ucc_mem_map_mode_t), parameter, public :: UCC_MEM_MAP_MODE_EXPORT = 0
  integer(ucc_mem_map_mode_t), parameter, public :: UCC_MEM_MAP_MODE_IMPORT = 1
  integer(ucc_mem_map_mode_t), parameter, public :: UCC_MEM_MAP_MODE_EXPORT_OFFLOAD = 2
  integer(ucc_mem_map_mode_t), parameter, public :: UCC_MEM_MAP_MODE_IMPORT_OFFLOAD = 3
  integer(ucc_mem_map_mode_t), parameter, public :: UCC_MEM_MAP_MODE_LAST = 4

  integer(c_int64_t), parameter, public :: UCC_CONTEXT_PARAM_FIELD_TYPE = 1
  integer(c_int64_t), parameter, public :: UCC_CONTEXT_PARAM_FIELD_SYNC_TYPE = 2
  integer(c_int64_t), parameter, public :: UCC_CONTEXT_PARAM_FIELD_OOB = 4
  integer(c_int64_t), parameter, public :: UCC_CONTEXT_PARAM_FIELD_ID = 8
  integer(c_int64_t), parameter, public :: UCC_CONTEXT_PARAM_FIELD_MEM_PARAMS = 16

  integer(c_int64_t), parameter, public :: UCC_CONTEXT_ATTR_FIELD_TYPE = 1
  integer(c_int64_t), parameter, public :: UCC_CONTEXT_ATTR_FIELD_SYNC_TYPE = 2
  integer(c_int64_t), parameter, public :: UCC_CONTEXT_ATTR_FIELD_CTX_ADDR = 4
  integer(c_int64_t), parameter, public :: UCC_CONTEXT_ATTR_FIELD_CTX_ADDR_LEN = 8
  integer(c_int64_t), parameter, public :: UCC_CONTEXT_ATTR_FIELD_WORK_BUFFER_SIZE = 16

  integer(c_int64_t), parameter, public :: UCC_TEAM_FLAG_COLL_WORK_BUFFER = 1

  integer, parameter, public :: ucc_post_ordering_t = c_int
  integer(ucc_post_ordering_t), parameter, public :: UCC_COLLECTIVE_POST_ORDERED = 0
  integer(ucc_post_ordering_t), parameter, public :: UCC_COLLECTIVE_POST_UNORDERED = 1
  integer(ucc_post_ordering_t), parameter, public :: UCC_COLLECTIVE_INIT_ORDERED = 2
  integer(ucc_post_ordering_t), parameter, public :: UCC_COLLECTIVE_INIT_UNORDERED = 3
  integer(ucc_post_ordering_t), parameter, public :: UCC_COLLECTIVE_INIT_AND_POST_ORDERED = 4
  integer(ucc_post_ordering_t), parameter, public :: UCC_COLLECTIVE_INIT_AND_POST_UNORDERED = 5

  integer, parameter, public :: ucc_ep_range_type_t = c_int
  integer(ucc_ep_range_type_t), parameter, public :: UCC_COLLECTIVE_EP_RANGE_CONTIG = 0
  integer(ucc_ep_range_type_t), parameter, public :: UCC_COLLECTIVE_EP_RANGE_NONCONTIG = 1

  integer, parameter, public :: ucc_ep_map_type_t = c_int
  integer(ucc_ep_map_type_t), parameter, public :: UCC_EP_MAP_FULL = 1
  integer(ucc_ep_map_type_t), parameter, public :: UCC_EP_MAP_STRIDED = 2
  integer(ucc_ep_map_type_t), parameter, public :: UCC_EP_MAP_ARRAY = 3
  integer(ucc_ep_map_type_t), parameter, public :: UCC_EP_MAP_CB = 4

  integer(c_int64_t), parameter, public :: UCC_TEAM_PARAM_FIELD_ORDERING = 1
  integer(c_int64_t), parameter, public :: UCC_TEAM_PARAM_FIELD_OUTSTANDING_COLLS = 2
  integer(c_int64_t), parameter, public :: UCC_TEAM_PARAM_FIELD_EP = 4
  integer(c_int64_t), parameter, public :: UCC_TEAM_PARAM_FIELD_EP_LIST = 8
  integer(c_int64_t), parameter, public :: UCC_TEAM_PARAM_FIELD_EP_RANGE = 16
  integer(c_int64_t), parameter, public :: UCC_TEAM_PARAM_FIELD_TEAM_SIZE = 32
  integer(c_int64_t), parameter, public :: UCC_TEAM_PARAM_FIELD_SYNC_TYPE = 64
  integer(c_int64_t), parameter, public :: UCC_TEAM_PARAM_FIELD_OOB = 128
  integer(c_int64_t), parameter, public :: UCC_TEAM_PARAM_FIELD_P2P_CONN = 256
  integer(c_int64_t), parameter, public :: UCC_TEAM_PARAM_FIELD_MEM_PARAMS = 512
  integer(c_int64_t), parameter, public :: UCC_TEAM_PARAM_FIELD_EP_MAP = 1024
  integer(c_int64_t), parameter, public :: UCC_TEAM_PARAM_FIELD_ID = 2048
  integer(c_int64_t), parameter, public :: UCC_TEAM_PARAM_FIELD_FLAGS = 4096

  integer(c_int64_t), parameter, public :: UCC_TEAM_ATTR_FIELD_POST_ORDERING = 1
  integer(c_int64_t), parameter, public :: UCC_TEAM_ATTR_FIELD_OUTSTANDING_CALLS = 2
  integer(c_int64_t), parameter, public :: UCC_TEAM_ATTR_FIELD_EP = 4
  integer(c_int64_t), parameter, public :: UCC_TEAM_ATTR_FIELD_EP_RANGE = 8
  integer(c_int64_t), parameter, public :: UCC_TEAM_ATTR_FIELD_SYNC_TYPE = 16
  integer(c_int64_t), parameter, public :: UCC_TEAM_ATTR_FIELD_MEM_PARAMS = 32
  integer(c_int64_t), parameter, public :: UCC_TEAM_ATTR_FIELD_SIZE = 64
  integer(c_int64_t), parameter, public :: UCC_TEAM_ATTR_FIELD_EPS = 128

  integer, parameter, public :: ucc_reduction_op_t = c_int
  integer(ucc_reduction_op_t), parameter, public :: UCC_OP_SUM = 0
  integer(ucc_reduction_op_t), parameter, public :: UCC_OP_PROD = 1
  integer(ucc_reduction_op_t), parameter, public :: UCC_OP_MAX = 2
  integer(ucc_reduction_op_t), parameter, public :: UCC_OP_MIN = 3
  integer(ucc_reduction_op_t), parameter, public :: UCC_OP_LAND = 4
  integer(ucc_reduction_op_t), parameter, public :: UCC_OP_LOR = 5
  integer(ucc_reduction_op_t), parameter, public :: UCC_OP_LXOR = 6
  integer(ucc_reduction_op_t), parameter, public :: UCC_OP_BAND = 7
  integer(ucc_reduction_op_t), parameter, public :: UCC_OP_BOR = 8
  integer(ucc_reduction_op_t), parameter, public :: UCC_OP_BXOR = 9
  integer(ucc_reduction_op_t), parameter, public :: UCC_OP_MAXLOC = 10
  integer(ucc_reduction_op_t), parameter, public :: UCC_OP_MINLOC = 11
  integer(ucc_reduction_op_t), parameter, public :: UCC_OP_AVG = 12
  integer(ucc_reduction_op_t), parameter, public :: UCC_OP_LAST = 13

  integer(c_int64_t), parameter, public :: UCC_GENERIC_DT_OPS_FIELD_FLAGS = 1

  integer, parameter, public :: ucc_generic_dt_ops_flags_t = c_int64_t
  integer(ucc_generic_dt_ops_flags_t), parameter, public :: UCC_GENERIC_DT_OPS_FLAG_CONTIG = 1
  integer(ucc_generic_dt_ops_flags_t), parameter, public :: UCC_GENERIC_DT_OPS_FLAG_REDUCE = 2

  integer, parameter, public :: ucc_coll_type_t = c_int
  integer(ucc_coll_type_t), parameter, public :: UCC_COLL_TYPE_ALLGATHER = 1
  integer(ucc_coll_type_t), parameter, public :: UCC_COLL_TYPE_ALLGATHERV = 2
  integer(ucc_coll_type_t), parameter, public :: UCC_COLL_TYPE_ALLREDUCE = 4
  integer(ucc_coll_type_t), parameter, public :: UCC_COLL_TYPE_ALLTOALL = 8
  integer(ucc_coll_type_t), parameter, public :: UCC_COLL_TYPE_ALLTOALLV = 16
  integer(ucc_coll_type_t), parameter, public :: UCC_COLL_TYPE_BARRIER = 32
  integer(ucc_coll_type_t), parameter, public :: UCC_COLL_TYPE_BCAST = 64
  integer(ucc_coll_type_t), parameter, public :: UCC_COLL_TYPE_FANIN = 128
  integer(ucc_coll_type_t), parameter, public :: UCC_COLL_TYPE_FANOUT = 256
  integer(ucc_coll_type_t), parameter, public :: UCC_COLL_TYPE_GATHER = 512
  integer(ucc_coll_type_t), parameter, public :: UCC_COLL_TYPE_GATHERV = 1024
  integer(ucc_coll_type_t), parameter, public :: UCC_COLL_TYPE_REDUCE = 2048
  integer(ucc_coll_type_t), parameter, public :: UCC_COLL_TYPE_REDUCE_SCATTER = 4096
  integer(ucc_coll_type_t), parameter, public :: UCC_COLL_TYPE_REDUCE_SCATTERV = 8192
  integer(ucc_coll_type_t), parameter, public :: UCC_COLL_TYPE_SCATTER = 16384
  integer(ucc_coll_type_t), parameter, public :: UCC_COLL_TYPE_SCATTERV = 32768
  integer(ucc_coll_type_t), parameter, public :: UCC_COLL_TYPE_LAST = 32769

  integer, parameter, public :: ucc_memory_type_t = c_int
  integer(ucc_memory_type_t), parameter, public :: UCC_MEMORY_TYPE_HOST = 0
  integer(ucc_memory_type_t), parameter, public :: UCC_MEMORY_TYPE_CUDA = 1
  integer(ucc_memory_type_t), parameter, public :: UCC_MEMORY_TYPE_CUDA_MANAGED = 2
  integer(ucc_memory_type_t), parameter, public :: UCC_MEMORY_TYPE_ROCM = 3
  integer(ucc_memory_type_t), parameter, public :: UCC_MEMORY_TYPE_ROCM_MANAGED = 4
  integer(ucc_memory_type_t), parameter, public :: UCC_MEMORY_TYPE_UNKNOWN = 5
  integer(ucc_memory_type_t), parameter, public :: UCC_MEMORY_TYPE_LAST = 5

  integer, parameter, public :: ucc_coll_args_flags_t = c_int64_t
  integer(ucc_coll_args_flags_t), parameter, public :: UCC_COLL_ARGS_FLAG_IN_PLACE = 1
  integer(ucc_coll_args_flags_t), parameter, public :: UCC_COLL_ARGS_FLAG_PERSISTENT = 2
  integer(ucc_coll_args_flags_t), parameter, public :: UCC_COLL_ARGS_FLAG_COUNT_64BIT = 4
  integer(ucc_coll_args_flags_t), parameter, public :: UCC_COLL_ARGS_FLAG_DISPLACEMENTS_64BIT = 8
  integer(ucc_coll_args_flags_t), parameter, public :: UCC_COLL_ARGS_FLAG_CONTIG_SRC_BUFFER = 16
  integer(ucc_coll_args_flags_t), parameter, public :: UCC_COLL_ARGS_FLAG_CONTIG_DST_BUFFER = 32
  integer(ucc_coll_args_flags_t), parameter, public :: UCC_COLL_ARGS_FLAG_TIMEOUT = 64
  integer(ucc_coll_args_flags_t), parameter, public :: UCC_COLL_ARGS_FLAG_MEM_MAPPED_BUFFERS = 128
  integer(ucc_coll_args_flags_t), parameter, public :: UCC_COLL_ARGS_FLAG_SRC_MEMH_GLOBAL = 256
  integer(ucc_coll_args_flags_t), parameter, public :: UCC_COLL_ARGS_FLAG_DST_MEMH_GLOBAL = 512

  integer, parameter, public :: ucc_coll_args_hints_t = c_int64_t
  integer(ucc_coll_args_hints_t), parameter, public :: UCC_COLL_ARGS_HINT_OPTIMIZE_OVERLAP_CPU = 16777216
  integer(ucc_coll_args_hints_t), parameter, public :: UCC_COLL_ARGS_HINT_OPTIMIZE_OVERLAP_GPU = 33554432
  integer(ucc_coll_args_hints_t), parameter, public :: UCC_COLL_ARGS_HINT_OPTIMIZE_LATENCY = 67108864
  integer(ucc_coll_args_hints_t), parameter, public :: UCC_COLL_ARGS_HINT_CONTIG_SRC_BUFFER = 16
  integer(ucc_coll_args_hints_t), parameter, public :: UCC_COLL_ARGS_HINT_CONTIG_DST_BUFFER = 32

  integer, parameter, public :: ucc_error_type_t = c_int
  integer(ucc_error_type_t), parameter, public :: UCC_ERR_TYPE_LOCAL = 0
  integer(ucc_error_type_t), parameter, public :: UCC_ERR_TYPE_GLOBAL = 1

  integer(c_int64_t), parameter, public :: UCC_COLL_ARGS_FIELD_FLAGS = 1
  integer(c_int64_t), parameter, public :: UCC_COLL_ARGS_FIELD_TAG = 2
  integer(c_int64_t), parameter, public :: UCC_COLL_ARGS_FIELD_CB = 4
  integer(c_int64_t), parameter, public :: UCC_COLL_ARGS_FIELD_GLOBAL_WORK_BUFFER = 8
  integer(c_int64_t), parameter, public :: UCC_COLL_ARGS_FIELD_ACTIVE_SET = 16
  integer(c_int64_t), parameter, public :: UCC_COLL_ARGS_FIELD_MEM_MAP_SRC_MEMH = 32
  integer(c_int64_t), parameter, public :: UCC_COLL_ARGS_FIELD_MEM_MAP_DST_MEMH = 64

  integer, parameter, public :: ucc_event_type_t = c_int
  integer(ucc_event_type_t), parameter, public :: UCC_EVENT_COLLECTIVE_POST = 1
  integer(ucc_event_type_t), parameter, public :: UCC_EVENT_COLLECTIVE_COMPLETE = 2
  integer(ucc_event_type_t), parameter, public :: UCC_EVENT_COMPUTE_COMPLETE = 4
  integer(ucc_event_type_t), parameter, public :: UCC_EVENT_OVERFLOW = 8

  integer, parameter, public :: ucc_ee_type_t = c_int
  integer(ucc_ee_type_t), parameter, public :: UCC_EE_CUDA_STREAM = 0
  integer(ucc_ee_type_t), parameter, public :: UCC_EE_CPU_THREAD = 1
  integer(ucc_ee_type_t), parameter, public :: UCC_EE_ROCM_STREAM = 2
  integer(ucc_ee_type_t), parameter, public :: UCC_EE_UNKNOWN = 3
  integer(ucc_ee_type_t), parameter, public :: UCC_EE_FIRST = 0
  integer(ucc_ee_type_t), parameter, public :: UCC_EE_LAST = 3
  integer, parameter, public :: ucc_datatype_t = c_int64_t

  integer, parameter, public :: uccx_pack_algorithm_t = c_int
  integer(uccx_pack_algorithm_t), parameter, public :: UCCX_PACK_CONCATENATIVE = 0
  integer(uccx_pack_algorithm_t), parameter, public :: UCCX_PACK_FIRST_FIT_DECREASING = 1
  integer(uccx_pack_algorithm_t), parameter, public :: UCCX_PACK_FIRST_FIT_SHUFFLE = 2
  integer(uccx_pack_algorithm_t), parameter, public :: UCCX_PACK_MODIFIED_FIRST_FIT_DECREASING = 3

  integer, parameter, public :: uccx_split_kind_t = c_int
  integer(uccx_split_kind_t), parameter, public :: UCCX_SPLIT_BEGINNING = 0
  integer(uccx_split_kind_t), parameter, public :: UCCX_SPLIT_END = 1

  integer(c_int64_t), parameter, public :: UCCX_PACK_FLAG_EVEN_LOAD = 1

  integer(c_int64_t), parameter, public :: UCCX_PACK_PARAM_FIELD_FLAGS = 1
  integer(c_int64_t), parameter, public :: UCCX_PACK_PARAM_FIELD_MIN_BIN_COUNT = 2
  integer(c_int64_t), parameter, public :: UCCX_PACK_PARAM_FIELD_BIN_COUNT_MULTIPLE = 4
  integer(c_int64_t), parameter, public :: UCCX_PACK_PARAM_FIELD_SEED = 8
  integer(c_int64_t), parameter, public :: UCCX_PACK_PARAM_FIELD_COSTS = 16

  integer(c_int64_t), parameter, public :: UCCX_DEAL_PARAM_FIELD_ROOT = 1
  integer(c_int64_t), parameter, public :: UCCX_DEAL_PARAM_FIELD_OWNERS = 2

  integer(c_int64_t), parameter, public :: UCCX_SPLIT_PARAM_FIELD_POINTS = 1
  integer(c_int64_t), parameter, public :: UCCX_SPLIT_PARAM_FIELD_PREFIXES = 2
  integer(c_int64_t), parameter, public :: UCCX_SPLIT_PARAM_FIELD_COSTS = 4
  integer(c_int64_t), parameter, public :: UCCX_SPLIT_PARAM_FIELD_GLOBALS = 8

  character(len=*), parameter, public :: UCC_VERSION_STRING = "1.9.0"
  character(len=*), parameter, public :: UCC_GIT_REVISION = "ucc-rs"
  integer(c_int), parameter, public :: UCC_VERSION_MAJOR_SHIFT = 24
  integer(c_int), parameter, public :: UCC_VERSION_MINOR_SHIFT = 16
  integer(c_int), parameter, public :: UCC_API_MAJOR = 1
  integer(c_int), parameter, public :: UCC_API_MINOR = 9
  integer(c_int), parameter, public :: UCC_API_VERSION = 17367040
  integer(c_int), parameter, public :: UCC_DT_PREDEFINED_LAST = 18
  integer(ucc_datatype_t), parameter, public :: UCC_DT_INT8 = 0
  integer(ucc_datatype_t), parameter, public :: UCC_DT_INT16 = 8
  integer(ucc_datatype_t), parameter, public :: UCC_DT_INT32 = 16
  integer(ucc_datatype_t), parameter, public :: UCC_DT_INT64 = 24
  integer(ucc_datatype_t), parameter, public :: UCC_DT_INT128 = 32
  integer(ucc_datatype_t), parameter, public :: UCC_DT_UINT8 = 40
  integer(ucc_datatype_t), parameter, public :: UCC_DT_UINT16 = 48
  integer(ucc_datatype_t), parameter, public :: UCC_DT_UINT32 = 56
  integer(ucc_datatype_t), parameter, public :: UCC_DT_UINT64 = 64
  integer(ucc_datatype_t), parameter, public :: UCC_DT_UINT128 = 72
  integer(ucc_datatype_t), parameter, public :: UCC_DT_FLOAT16 = 80
  integer(ucc_datatype_t), parameter, public :: UCC_DT_FLOAT32 = 88
  integer(ucc_datatype_t), parameter, public :: UCC_DT_FLOAT64 = 96
  integer(ucc_datatype_t), parameter, public :: UCC_DT_BFLOAT16 = 104
  integer(ucc_datatype_t), parameter, public :: UCC_DT_FLOAT128 = 112
  integer(ucc_datatype_t), parameter, public :: UCC_DT_FLOAT32_COMPLEX = 120
  integer(ucc_datatype_t), parameter, public :: UCC_DT_FLOAT64_COMPLEX = 128
  integer(ucc_datatype_t), parameter, public :: UCC_DT_FLOAT128_COMPLEX = 136

  type, bind(C), public :: ucc_coll_req_t
    integer(ucc_status_t) :: status = 0
  end type

  type, bind(C), public :: ucc_coll_callback_t
    type(c_funptr) :: cb = c_null_funptr
    type(c_ptr) :: data = c_null_ptr
  end type

  type, bind(C), public :: ucc_lib_params_t
    integer(c_int64_t) :: mask = 0
    integer(ucc_thread_mode_t) :: thread_mode = 0
    integer(c_int64_t) :: coll_types = 0
    integer(c_int64_t) :: reduction_types = 0
    integer(ucc_coll_sync_type_t) :: sync_type = 0
  end type

  type, bind(C), public :: ucc_lib_attr_t
    integer(c_int64_t) :: mask = 0
    integer(ucc_thread_mode_t) :: thread_mode = 0
    integer(c_int64_t) :: coll_types = 0
    integer(c_int64_t) :: reduction_types = 0
    integer(ucc_coll_sync_type_t) :: sync_type = 0
  end type

  type, bind(C), public :: ucc_oob_coll_t
    type(c_funptr) :: allgather = c_null_funptr
    type(c_funptr) :: req_test = c_null_funptr
    type(c_funptr) :: req_free = c_null_funptr
    type(c_ptr) :: coll_info = c_null_ptr
    integer(c_int32_t) :: n_oob_eps = 0
    integer(c_int32_t) :: oob_ep = 0
  end type

  type, bind(C), public :: ucc_mem_map_t
    type(c_ptr) :: address = c_null_ptr
    integer(c_size_t) :: len = 0
  end type

  type, bind(C), public :: ucc_mem_map_params_t
    type(c_ptr) :: segments = c_null_ptr
    integer(c_int64_t) :: n_segments = 0
  end type

  type, bind(C), public :: ucc_context_params_t
    integer(c_int64_t) :: mask = 0
    integer(ucc_context_type_t) :: type = 0
    integer(ucc_coll_sync_type_t) :: sync_type = 0
    type(ucc_oob_coll_t) :: oob = ucc_oob_coll_t()
    integer(c_int64_t) :: ctx_id = 0
    type(ucc_mem_map_params_t) :: mem_params = ucc_mem_map_params_t()
  end type

  type, bind(C), public :: ucc_context_attr_t
    integer(c_int64_t) :: mask = 0
    integer(ucc_context_type_t) :: type = 0
    integer(ucc_coll_sync_type_t) :: sync_type = 0
    type(c_ptr) :: ctx_addr = c_null_ptr
    integer(ucc_context_addr_len_t) :: ctx_addr_len = 0
    integer(c_int64_t) :: global_work_buffer_size = 0
  end type

  type, bind(C), public :: ucc_team_p2p_conn_t
    type(c_funptr) :: conn_info_lookup = c_null_funptr
    type(c_funptr) :: conn_info_release = c_null_funptr
    type(c_ptr) :: conn_ctx = c_null_ptr
    type(c_funptr) :: req_test = c_null_funptr
    type(c_funptr) :: req_free = c_null_funptr
  end type

  type, bind(C), public :: ucc_ep_map_strided_t
    integer(c_int64_t) :: start = 0
    integer(c_int64_t) :: stride = 0
  end type

  type, bind(C), public :: ucc_ep_map_array_t
    type(c_ptr) :: map = c_null_ptr
    integer(c_size_t) :: elem_size = 0
  end type

  type, bind(C), public :: ucc_ep_map_cb_t
    type(c_funptr) :: cb = c_null_funptr
    type(c_ptr) :: cb_ctx = c_null_ptr
  end type

  type, bind(C), public :: ucc_ep_map_mapping_t
    integer(c_int64_t) :: words(max( &
      storage_size(ucc_ep_map_strided_t()), &
      storage_size(ucc_ep_map_array_t()), &
      storage_size(ucc_ep_map_cb_t())) / 64) = 0
  end type

  type, bind(C), public :: ucc_ep_map_t
    integer(ucc_ep_map_type_t) :: type = 0
    integer(c_int64_t) :: ep_num = 0
    type(ucc_ep_map_mapping_t) :: mapping = ucc_ep_map_mapping_t()
  end type

  type, bind(C), public :: ucc_team_params_t
    integer(c_int64_t) :: mask = 0
    integer(c_int64_t) :: flags = 0
    integer(ucc_post_ordering_t) :: ordering = 0
    integer(c_int64_t) :: outstanding_colls = 0
    integer(c_int64_t) :: ep = 0
    type(c_ptr) :: ep_list = c_null_ptr
    integer(ucc_ep_range_type_t) :: ep_range = 0
    integer(c_int64_t) :: team_size = 0
    integer(ucc_coll_sync_type_t) :: sync_type = 0
    type(ucc_oob_coll_t) :: oob = ucc_oob_coll_t()
    type(ucc_team_p2p_conn_t) :: p2p_conn = ucc_team_p2p_conn_t()
    type(ucc_mem_map_params_t) :: mem_params = ucc_mem_map_params_t()
    type(ucc_ep_map_t) :: ep_map = ucc_ep_map_t()
    integer(c_int64_t) :: id = 0
  end type

  type, bind(C), public :: ucc_team_attr_t
    integer(c_int64_t) :: mask = 0
    integer(ucc_post_ordering_t) :: ordering = 0
    integer(c_int64_t) :: outstanding_colls = 0
    integer(c_int64_t) :: ep = 0
    integer(ucc_ep_range_type_t) :: ep_range = 0
    integer(ucc_coll_sync_type_t) :: sync_type = 0
    type(ucc_mem_map_params_t) :: mem_params = ucc_mem_map_params_t()
    integer(c_int32_t) :: size = 0
    type(c_ptr) :: eps = c_null_ptr
  end type

  type, bind(C), public :: ucc_reduce_cb_params_t
    integer(c_int64_t) :: mask = 0
    type(c_ptr) :: src1 = c_null_ptr
    type(c_ptr) :: src2 = c_null_ptr
    type(c_ptr) :: dst = c_null_ptr
    integer(c_size_t) :: n_vectors = 0
    integer(c_size_t) :: count = 0
    integer(c_size_t) :: stride = 0
    type(c_ptr) :: dt = c_null_ptr
    type(c_ptr) :: cb_ctx = c_null_ptr
  end type

  type, bind(C), public :: ucc_generic_dt_ops_reduce_t
    type(c_funptr) :: cb = c_null_funptr
    type(c_ptr) :: cb_ctx = c_null_ptr
  end type

  type, bind(C), public :: ucc_generic_dt_ops_t
    integer(c_int64_t) :: mask = 0
    integer(c_int64_t) :: flags = 0
    integer(c_size_t) :: contig_size = 0
    type(c_funptr) :: start_pack = c_null_funptr
    type(c_funptr) :: start_unpack = c_null_funptr
    type(c_funptr) :: packed_size = c_null_funptr
    type(c_funptr) :: pack = c_null_funptr
    type(c_funptr) :: unpack = c_null_funptr
    type(c_funptr) :: finish = c_null_funptr
    type(ucc_generic_dt_ops_reduce_t) :: reduce = ucc_generic_dt_ops_reduce_t()
  end type

  type, bind(C), public :: ucc_coll_buffer_info_t
    type(c_ptr) :: buffer = c_null_ptr
    integer(ucc_count_t) :: count = 0
    integer(ucc_datatype_t) :: datatype = 0
    integer(ucc_memory_type_t) :: mem_type = 0
  end type

  type, bind(C), public :: ucc_coll_buffer_info_v_t
    type(c_ptr) :: buffer = c_null_ptr
    type(c_ptr) :: counts = c_null_ptr
    type(c_ptr) :: displacements = c_null_ptr
    integer(ucc_datatype_t) :: datatype = 0
    integer(ucc_memory_type_t) :: mem_type = 0
  end type

  type, bind(C), public :: ucc_coll_args_src_t
    integer(c_int64_t) :: words(max( &
      storage_size(ucc_coll_buffer_info_t()), &
      storage_size(ucc_coll_buffer_info_v_t())) / 64) = 0
  end type

  type, bind(C), public :: ucc_coll_args_dst_t
    integer(c_int64_t) :: words(max( &
      storage_size(ucc_coll_buffer_info_t()), &
      storage_size(ucc_coll_buffer_info_v_t())) / 64) = 0
  end type

  type, bind(C), public :: ucc_coll_args_active_set_t
    integer(c_int64_t) :: start = 0
    integer(c_int64_t) :: stride = 0
    integer(c_int64_t) :: size = 0
  end type

  type, bind(C), public :: ucc_coll_args_t
    integer(c_int64_t) :: mask = 0
    integer(ucc_coll_type_t) :: coll_type = 0
    type(ucc_coll_args_src_t) :: src = ucc_coll_args_src_t()
    type(ucc_coll_args_dst_t) :: dst = ucc_coll_args_dst_t()
    integer(ucc_reduction_op_t) :: op = 0
    integer(c_int64_t) :: flags = 0
    integer(c_int64_t) :: root = 0
    integer(ucc_error_type_t) :: error_type = 0
    integer(ucc_coll_id_t) :: tag = 0
    type(c_ptr) :: global_work_buffer = c_null_ptr
    type(ucc_coll_callback_t) :: cb = ucc_coll_callback_t()
    real(c_double) :: timeout = 0
    type(ucc_coll_args_active_set_t) :: active_set = ucc_coll_args_active_set_t()
    type(c_ptr) :: src_memh = c_null_ptr
    type(c_ptr) :: dst_memh = c_null_ptr
  end type

  type, bind(C), public :: ucc_ev_t
    integer(ucc_event_type_t) :: ev_type = 0
    type(c_ptr) :: ev_context = c_null_ptr
    integer(c_size_t) :: ev_context_size = 0
    type(c_ptr) :: req = c_null_ptr
  end type

  type, bind(C), public :: ucc_ee_params_t
    integer(ucc_ee_type_t) :: ee_type = 0
    type(c_ptr) :: ee_context = c_null_ptr
    integer(c_size_t) :: ee_context_size = 0
  end type

  type, bind(C), public :: uccx_pack_params_t
    integer(c_int64_t) :: mask = 0
    integer(c_int64_t) :: n_items = 0
    type(c_ptr) :: lengths = c_null_ptr
    integer(c_int64_t) :: capacity = 0
    integer(uccx_pack_algorithm_t) :: algorithm = 0
    integer(c_int64_t) :: flags = 0
    integer(c_int64_t) :: min_bin_count = 0
    integer(c_int64_t) :: bin_count_multiple = 0
    integer(c_int64_t) :: seed = 0
    type(c_ptr) :: costs = c_null_ptr
  end type

  type, bind(C), public :: uccx_bins_t
    integer(c_int64_t) :: n_bins = 0
    type(c_ptr) :: starts = c_null_ptr
    type(c_ptr) :: items = c_null_ptr
  end type

  type, bind(C), public :: uccx_deal_params_t
    integer(c_int64_t) :: mask = 0
    integer(c_int64_t) :: n_items = 0
    type(c_ptr) :: lengths = c_null_ptr
    type(uccx_bins_t) :: bins = uccx_bins_t()
    integer(c_int64_t) :: n_ranks = 0
    integer(c_int64_t) :: rank = 0
    integer(c_int64_t) :: root = 0
    type(c_ptr) :: owners = c_null_ptr
  end type

  type, bind(C), public :: uccx_transfer_t
    integer(c_int64_t) :: n_items = 0
    integer(c_int64_t) :: n_elements = 0
    type(c_ptr) :: order = c_null_ptr
    type(c_ptr) :: counts = c_null_ptr
    type(c_ptr) :: displacements = c_null_ptr
  end type

  type, bind(C), public :: uccx_split_point_t
    type(c_ptr) :: name = c_null_ptr
    integer(uccx_split_kind_t) :: kind = 0
  end type

  type, bind(C), public :: uccx_split_params_t
    integer(c_int64_t) :: mask = 0
    integer(c_int64_t) :: n_layers = 0
    type(c_ptr) :: names = c_null_ptr
    integer(c_int64_t) :: n_stages = 0
    integer(c_int64_t) :: n_points = 0
    type(c_ptr) :: points = c_null_ptr
    integer(c_int64_t) :: n_prefixes = 0
    type(c_ptr) :: prefixes = c_null_ptr
    type(c_ptr) :: costs = c_null_ptr
    integer(c_int64_t) :: n_globals = 0
    type(c_ptr) :: globals = c_null_ptr
  end type

  type, bind(C), public :: uccx_place_params_t
    integer(c_int64_t) :: mask = 0
    type(c_ptr) :: team = c_null_ptr
    integer(c_int64_t) :: n_stages = 0
  end type

  type, bind(C), public :: uccx_placement_t
    type(c_ptr) :: pipeline_eps = c_null_ptr
    type(c_ptr) :: data_parallel_eps = c_null_ptr
    integer(c_int64_t) :: stage = 0
    integer(c_int64_t) :: replica = 0
    integer(c_int64_t) :: n_crossings = 0
    type(ucc_ep_map_t) :: pipeline_map = ucc_ep_map_t()
    type(ucc_ep_map_t) :: data_parallel_map = ucc_ep_map_t()
  end type

  public :: ucc_status_string
  public :: ucc_get_version
  public :: ucc_get_version_string
  public :: ucc_lib_config_read
  public :: ucc_lib_config_release
  public :: ucc_lib_config_print
  public :: ucc_lib_config_modify
  public :: ucc_context_config_read
  public :: ucc_context_config_release
  public :: ucc_context_config_print
  public :: ucc_context_config_modify
  public :: ucc_init_version
  public :: ucc_finalize
  public :: ucc_lib_get_attr
  public :: ucc_context_create
  public :: ucc_context_progress
  public :: ucc_context_destroy
  public :: ucc_context_get_attr
  public :: ucc_team_create_post
  public :: ucc_team_create_test
  public :: ucc_team_destroy
  public :: ucc_team_get_attr
  public :: ucc_team_create_from_parent
  public :: ucc_dt_create_generic
  public :: ucc_dt_destroy
  public :: ucc_collective_init
  public :: ucc_collective_post
  public :: ucc_collective_init_and_post
  public :: ucc_collective_finalize
  public :: ucc_ee_create
  public :: ucc_ee_destroy
  public :: ucc_ee_get_event
  public :: ucc_ee_ack_event
  public :: ucc_ee_set_event
  public :: ucc_ee_wait
  public :: ucc_collective_triggered_post
  public :: ucc_mem_map
  public :: ucc_mem_unmap
  public :: uccx_mem_alloc
  public :: uccx_mem_free
  public :: uccx_run_oob
  public :: uccx_context_set_wait_hook
  public :: uccx_pack_sequences
  public :: uccx_deal_bins
  public :: uccx_split_pipeline
  public :: uccx_place_stages
  public :: assignment(=)

  interface
    function ucc_status_string(status) bind(C)
      import
      integer(ucc_status_t), value :: status
      type(c_ptr) :: ucc_status_string
    end function

    subroutine ucc_get_version(major_version, minor_version, release_number) bind(C)
      import
      integer(c_int), optional, intent(inout) :: major_version
      integer(c_int), optional, intent(inout) :: minor_version
      integer(c_int), optional, intent(inout) :: release_number
    end subroutine

    function ucc_get_version_string() bind(C)
      import
      type(c_ptr) :: ucc_get_version_string
    end function

    function ucc_lib_config_read(env_prefix, filename, config) bind(C)
      import
      character(kind=c_char), optional, intent(in) :: env_prefix(*)
      character(kind=c_char), optional, intent(in) :: filename(*)
      type(c_ptr), intent(inout) :: config
      integer(ucc_status_t) :: ucc_lib_config_read
    end function

    subroutine ucc_lib_config_release(config) bind(C)
      import
      type(c_ptr), value :: config
    end subroutine

    subroutine ucc_lib_config_print(config, stream, title, print_flags) bind(C)
      import
      type(c_ptr), value :: config
      type(c_ptr), value :: stream
      character(kind=c_char), optional, intent(in) :: title(*)
      integer(ucc_config_print_flags_t), value :: print_flags
    end subroutine

    function ucc_lib_config_modify(config, name, value) bind(C)
      import
      type(c_ptr), value :: config
      character(kind=c_char), intent(in) :: name(*)
      character(kind=c_char), intent(in) :: value(*)
      integer(ucc_status_t) :: ucc_lib_config_modify
    end function

    function ucc_context_config_read(lib_handle, filename, config) bind(C)
      import
      type(c_ptr), value :: lib_handle
      character(kind=c_char), optional, intent(in) :: filename(*)
      type(c_ptr), intent(inout) :: config
      integer(ucc_status_t) :: ucc_context_config_read
    end function

    subroutine ucc_context_config_release(config) bind(C)
      import
      type(c_ptr), value :: config
    end subroutine

    subroutine ucc_context_config_print(config, stream, title, print_flags) bind(C)
      import
      type(c_ptr), value :: config
      type(c_ptr), value :: stream
      character(kind=c_char), optional, intent(in) :: title(*)
      integer(ucc_config_print_flags_t), value :: print_flags
    end subroutine

    function ucc_context_config_modify(config, component, name, value) bind(C)
      import
      type(c_ptr), value :: config
      character(kind=c_char), optional, intent(in) :: component(*)
      character(kind=c_char), intent(in) :: name(*)
      character(kind=c_char), intent(in) :: value(*)
      integer(ucc_status_t) :: ucc_context_config_modify
    end function

    function ucc_init_version(api_major_version, api_minor_version, params, config, lib_p) bind(C)
      import
      integer(c_int), value :: api_major_version
      integer(c_int), value :: api_minor_version
      type(ucc_lib_params_t), intent(in) :: params
      type(c_ptr), value :: config
      type(c_ptr), intent(inout) :: lib_p
      integer(ucc_status_t) :: ucc_init_version
    end function

    function ucc_finalize(lib_p) bind(C)
      import
      type(c_ptr), value :: lib_p
      integer(ucc_status_t) :: ucc_finalize
    end function

    function ucc_lib_get_attr(lib_p, lib_attr) bind(C)
      import
      type(c_ptr), value :: lib_p
      type(ucc_lib_attr_t), intent(inout) :: lib_attr
      integer(ucc_status_t) :: ucc_lib_get_attr
    end function

    function ucc_context_create(lib_handle, params, config, context) bind(C)
      import
      type(c_ptr), value :: lib_handle
      type(ucc_context_params_t), intent(in) :: params
      type(c_ptr), value :: config
      type(c_ptr), intent(inout) :: context
      integer(ucc_status_t) :: ucc_context_create
    end function

    function ucc_context_progress(context) bind(C)
      import
      type(c_ptr), value :: context
      integer(ucc_status_t) :: ucc_context_progress
    end function

    function ucc_context_destroy(context) bind(C)
      import
      type(c_ptr), value :: context
      integer(ucc_status_t) :: ucc_context_destroy
    end function

    function ucc_context_get_attr(context, context_attr) bind(C)
      import
      type(c_ptr), value :: context
      type(ucc_context_attr_t), intent(inout) :: context_attr
      integer(ucc_status_t) :: ucc_context_get_attr
    end function

    function ucc_team_create_post(contexts, num_contexts, team_params, new_team) bind(C)
      import
      type(c_ptr), intent(inout) :: contexts(*)
      integer(c_int32_t), value :: num_contexts
      type(ucc_team_params_t), intent(in) :: team_params
      type(c_ptr), intent(inout) :: new_team
      integer(ucc_status_t) :: ucc_team_create_post
    end function

    function ucc_team_create_test(team) bind(C)
      import
      type(c_ptr), value :: team
      integer(ucc_status_t) :: ucc_team_create_test
    end function

    function ucc_team_destroy(team) bind(C)
      import
      type(c_ptr), value :: team
      integer(ucc_status_t) :: ucc_team_destroy
    end function

    function ucc_team_get_attr(team, team_attr) bind(C)
      import
      type(c_ptr), value :: team
      type(ucc_team_attr_t), intent(inout) :: team_attr
      integer(ucc_status_t) :: ucc_team_get_attr
    end function

    function ucc_team_create_from_parent(my_ep, included, parent_team, new_team) bind(C)
      import
      integer(c_int64_t), value :: my_ep
      integer(c_int32_t), value :: included
      type(c_ptr), value :: parent_team
      type(c_ptr), intent(inout) :: new_team
      integer(ucc_status_t) :: ucc_team_create_from_parent
    end function

    function ucc_dt_create_generic(ops, context, datatype_p) bind(C)
      import
      type(ucc_generic_dt_ops_t), intent(in) :: ops
      type(c_ptr), value :: context
      integer(ucc_datatype_t), intent(inout) :: datatype_p
      integer(ucc_status_t) :: ucc_dt_create_generic
    end function

    subroutine ucc_dt_destroy(datatype) bind(C)
      import
      integer(ucc_datatype_t), value :: datatype
    end subroutine

    function ucc_collective_init(coll_args, request, team) bind(C)
      import
      type(ucc_coll_args_t), intent(inout) :: coll_args
      type(c_ptr), intent(inout) :: request
      type(c_ptr), value :: team
      integer(ucc_status_t) :: ucc_collective_init
    end function

    function ucc_collective_post(request) bind(C)
      import
      type(c_ptr), value :: request
      integer(ucc_status_t) :: ucc_collective_post
    end function

    function ucc_collective_init_and_post(coll_args, request, team) bind(C)
      import
      type(ucc_coll_args_t), intent(inout) :: coll_args
      type(c_ptr), intent(inout) :: request
      type(c_ptr), value :: team
      integer(ucc_status_t) :: ucc_collective_init_and_post
    end function

    function ucc_collective_finalize(request) bind(C)
      import
      type(c_ptr), value :: request
      integer(ucc_status_t) :: ucc_collective_finalize
    end function

    function ucc_ee_create(team, params, ee) bind(C)
      import
      type(c_ptr), value :: team
      type(ucc_ee_params_t), intent(in) :: params
      type(c_ptr), intent(inout) :: ee
      integer(ucc_status_t) :: ucc_ee_create
    end function

    function ucc_ee_destroy(ee) bind(C)
      import
      type(c_ptr), value :: ee
      integer(ucc_status_t) :: ucc_ee_destroy
    end function

    function ucc_ee_get_event(ee, ev) bind(C)
      import
      type(c_ptr), value :: ee
      type(c_ptr), intent(inout) :: ev
      integer(ucc_status_t) :: ucc_ee_get_event
    end function

    function ucc_ee_ack_event(ee, ev) bind(C)
      import
      type(c_ptr), value :: ee
      type(ucc_ev_t), intent(inout) :: ev
      integer(ucc_status_t) :: ucc_ee_ack_event
    end function

    function ucc_ee_set_event(ee, ev) bind(C)
      import
      type(c_ptr), value :: ee
      type(ucc_ev_t), intent(inout) :: ev
      integer(ucc_status_t) :: ucc_ee_set_event
    end function

    function ucc_ee_wait(ee, ev) bind(C)
      import
      type(c_ptr), value :: ee
      type(ucc_ev_t), intent(inout) :: ev
      integer(ucc_status_t) :: ucc_ee_wait
    end function

    function ucc_collective_triggered_post(ee, ee_event) bind(C)
      import
      type(c_ptr), value :: ee
      type(ucc_ev_t), intent(inout) :: ee_event
      integer(ucc_status_t) :: ucc_collective_triggered_post
    end function

    function ucc_mem_map(context, mode, params, memh_size, memh) bind(C)
      import
      type(c_ptr), value :: context
      integer(ucc_mem_map_mode_t), value :: mode
      type(ucc_mem_map_params_t), optional, intent(in) :: params
      integer(c_size_t), optional, intent(inout) :: memh_size
      type(c_ptr), intent(inout) :: memh
      integer(ucc_status_t) :: ucc_mem_map
    end function

    function ucc_mem_unmap(memh) bind(C)
      import
      type(c_ptr), intent(inout) :: memh
      integer(ucc_status_t) :: ucc_mem_unmap
    end function

    function uccx_mem_alloc(size, memory) bind(C)
      import
      integer(c_size_t), value :: size
      type(c_ptr), intent(inout) :: memory
      integer(ucc_status_t) :: uccx_mem_alloc
    end function

    function uccx_mem_free(memory) bind(C)
      import
      type(c_ptr), value :: memory
      integer(ucc_status_t) :: uccx_mem_free
    end function

    function uccx_run_oob(oob) bind(C)
      import
      type(ucc_oob_coll_t), intent(inout) :: oob
      integer(ucc_status_t) :: uccx_run_oob
    end function

    function uccx_context_set_wait_hook(context, hook, argument) bind(C)
      import
      type(c_ptr), value :: context
      type(c_funptr), value :: hook
      type(c_ptr), value :: argument
      integer(ucc_status_t) :: uccx_context_set_wait_hook
    end function

    function uccx_pack_sequences(params, bins) bind(C)
      import
      type(uccx_pack_params_t), intent(in) :: params
      type(uccx_bins_t), intent(inout) :: bins
      integer(ucc_status_t) :: uccx_pack_sequences
    end function

    function uccx_deal_bins(params, send, receive) bind(C)
      import
      type(uccx_deal_params_t), intent(in) :: params
      type(uccx_transfer_t), optional, intent(inout) :: send
      type(uccx_transfer_t), optional, intent(inout) :: receive
      integer(ucc_status_t) :: uccx_deal_bins
    end function

    function uccx_split_pipeline(params, stages, is_global) bind(C)
      import
      type(uccx_split_params_t), intent(in) :: params
      integer(c_int64_t), intent(inout) :: stages(*)
      integer(c_int8_t), optional, intent(inout) :: is_global(*)
      integer(ucc_status_t) :: uccx_split_pipeline
    end function

    function uccx_place_stages(params, placement) bind(C)
      import
      type(uccx_place_params_t), intent(in) :: params
      type(uccx_placement_t), intent(inout) :: placement
      integer(ucc_status_t) :: uccx_place_stages
    end function
  end interface

  interface assignment(=)
    module procedure set_ep_map_strided_in_ep_map_mapping
    module procedure set_ep_map_array_in_ep_map_mapping
    module procedure set_ep_map_cb_in_ep_map_mapping
    module procedure set_coll_buffer_info_in_coll_args_src
    module procedure set_coll_buffer_info_v_in_coll_args_src
    module procedure set_coll_buffer_info_in_coll_args_dst
    module procedure set_coll_buffer_info_v_in_coll_args_dst
  end interface

contains

  pure subroutine set_ep_map_strided_in_ep_map_mapping(union, member)
    type(ucc_ep_map_mapping_t), intent(out) :: union
    type(ucc_ep_map_strided_t), intent(in) :: member
    union%words(:storage_size(member) / 64) = transfer(member, union%words)
  end subroutine

  pure subroutine set_ep_map_array_in_ep_map_mapping(union, member)
    type(ucc_ep_map_mapping_t), intent(out) :: union
    type(ucc_ep_map_array_t), intent(in) :: member
    union%words(:storage_size(member) / 64) = transfer(member, union%words)
  end subroutine

  pure subroutine set_ep_map_cb_in_ep_map_mapping(union, member)
    type(ucc_ep_map_mapping_t), intent(out) :: union
    type(ucc_ep_map_cb_t), intent(in) :: member
    union%words(:storage_size(member) / 64) = transfer(member, union%words)
  end subroutine

  pure subroutine set_coll_buffer_info_in_coll_args_src(union, member)
    type(ucc_coll_args_src_t), intent(out) :: union
    type(ucc_coll_buffer_info_t), intent(in) :: member
    union%words(:storage_size(member) / 64) = transfer(member, union%words)
  end subroutine

  pure subroutine set_coll_buffer_info_v_in_coll_args_src(union, member)
    type(ucc_coll_args_src_t), intent(out) :: union
    type(ucc_coll_buffer_info_v_t), intent(in) :: member
    union%words(:storage_size(member) / 64) = transfer(member, union%words)
  end subroutine

  pure subroutine set_coll_buffer_info_in_coll_args_dst(union, member)
    type(ucc_coll_args_dst_t), intent(out) :: union
    type(ucc_coll_buffer_info_t), intent(in) :: member
    union%words(:storage_size(member) / 64) = transfer(member, union%words)
  end subroutine

  pure subroutine set_coll_buffer_info_v_in_coll_args_dst(union, member)
    type(ucc_coll_args_dst_t), intent(out) :: union
    type(ucc_coll_buffer_info_v_t), intent(in) :: member
    union%words(:storage_size(member) / 64) = transfer(member, union%words)
  end subroutine

end module
