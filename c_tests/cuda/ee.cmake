# Triggered posts on CUDA streams.

add_program(ee ours)
cuda_test(ee ON host:3 ENV EMU_CUDA_DELAY_US=300)
cuda_test(ee AS host_functions ON host:2 ENV EMU_CUDA_STREAM_VALUES=0)
cuda_test(ee AS nccl ON host:2
  ENV EMU_CUDA_DEVICES=2 UCC_TLS=cuda,ucp,nccl UCC_TL_NCCL_MIN_LENGTH=1)
