"""The workloads as a Triton user would write them: contiguous tensors, masked blocks, and no autotuning."""
