"""ucc-rs for Python: a `torch.distributed` backend, and planners for training loops."""

from .packing import PackedBatchSampler as PackedBatchSampler
from .packing import pack_sequences as pack_sequences
from .splitting import Split as Split
from .splitting import split_model as split_model
