"""The workloads as a PyTorch user would write them, with what checks and times them."""
