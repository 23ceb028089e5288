"""ucc-rs for Python: a `torch.distributed` backend, and planners for training loops."""
