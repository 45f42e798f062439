"""What only a real driver shows. It is collected with FUSEPLAN_TEST_DEVICE=cuda."""

import pytest
import torch
from torch.testing import assert_close

import fuseplan
from devices import compiled, randn

total = fuseplan.compile("def total(x: f32[N]): return sum(x * x)")


@pytest.mark.parametrize("make", [lambda: total, lambda: compiled(lambda x: (x * x).sum())], ids=["direct", "compiled"])
def test_a_call_with_a_workspace_can_be_captured_on_a_side_stream(make):
    run, x = make(), randn(1 << 22)
    run(x)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = run(x)
    x.fill_(0.5)
    graph.replay()
    assert result.item() == 1 << 20


def test_a_call_is_ordered_behind_the_work_on_the_current_stream():
    x = torch.zeros(1 << 20, device="cuda")
    total(x)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(100_000_000)
        assert total(x.fill_(1)).item() == 1 << 20


def test_a_scalar_on_the_host_meets_tensors_on_the_gpu(graphs):
    x, scale = randn(5, 7), torch.tensor(1.5)
    assert_close(compiled(lambda x, scale: (x * scale).exp())(x, scale), (x * scale).exp())
    assert not graphs.left
