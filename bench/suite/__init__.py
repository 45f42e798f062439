"""What a bundle runs on a GPU server: every test, checks of the workloads, and timings beside PyTorch."""
