"""Times work on the GPU as inspect/profile.cpp does: the median of rounds of back-to-back calls, between events."""

from collections.abc import Callable
from statistics import median

import torch

ROUNDS = 9
REPEATS = 20
ROUND_SECONDS = 0.02  # Work of over a millisecond is repeated less often, to fit the suite into its time.


def seconds_of(work: Callable[[], object], repeats: int) -> float:
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    start.record()
    for _ in range(repeats):
        work()
    end.record()
    end.synchronize()
    return 1e-3 * float(start.elapsed_time(end)) / repeats


def repeats_for(seconds: float) -> int:
    return max(2, min(REPEATS, int(ROUND_SECONDS / max(seconds, 1e-9))))


def stream_seconds(work: Callable[[], object]) -> float:
    """Where the host is slower than the GPU, this is the host's time."""
    work()
    torch.cuda.synchronize()
    repeats = repeats_for(seconds_of(work, 2))
    return median(seconds_of(work, repeats) for _ in range(ROUNDS))


def graph_seconds(work: Callable[[], object], expected_seconds: float) -> float:
    """A round is one replay of a CUDA graph of all its calls, which leaves Python and the allocator out."""
    repeats = repeats_for(expected_seconds)
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        work()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=side):
        for _ in range(repeats):
            work()
    graph.replay()
    return median(seconds_of(graph.replay, 1) for _ in range(ROUNDS)) / repeats
