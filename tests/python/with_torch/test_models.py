"""Whole layers and training steps under `torch.compile`."""

import copy
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from devices import PLACE, compiled, randn
from models import WIDTH, BertLayer, LlamaBlock


def results_of(run, model, x, others, gradient):
    """The output, and the gradients of the input and of each parameter."""
    x = x.detach().requires_grad_()
    y = run(x, *others)
    names, parameters = zip(*model.named_parameters(), strict=True)
    return dict(zip(["y", "x", *names], [y.detach(), *torch.autograd.grad(y, [x, *parameters], gradient)], strict=True))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("layer", [LlamaBlock, BertLayer])
def test_a_layer_is_as_close_to_f64_as_eager_at_three_lengths_with_one_compilation(layer, dtype, graphs):
    model = layer().to(PLACE, dtype)
    exact_model, run = copy.deepcopy(model).double(), compiled(model, dynamic=True)
    worst = 0
    for length in (7, 24, 33):
        x, gradient = randn(3, length, WIDTH, dtype=dtype), randn(3, length, WIDTH, dtype=dtype)
        others = [] if layer is LlamaBlock else [(torch.arange(length) > torch.tensor([[2], [5], [99]])).to(PLACE)]
        exact = results_of(exact_model, exact_model, x.double(), others, gradient.double())
        eager, ours = (results_of(each, model, x, others, gradient) for each in (model, run))
        for name, truth in exact.items():
            ratio = float((ours[name] - truth).norm() / (eager[name] - truth).norm())
            assert ratio <= 2, f"{name} at length {length}"
            worst = max(worst, ratio)
    assert graphs.count == len(["forward", "backward"])
    assert len(graphs.left) <= 0.1 * len(graphs.given), graphs.left
    print(f"at most {worst:.2f} of eager's error; {len(graphs.left)} of {len(graphs.given)} nodes left to PyTorch")


def test_two_processes_train_as_eager_does_and_share_a_cache(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    loopback = ["--master-addr=127.0.0.1", f"--master-port={port}"]
    env = os.environ | {"FUSEPLAN_CACHE_DIR": str(tmp_path / "cache"), "GLOO_SOCKET_IFNAME": "lo"}
    subprocess.run([*torchrun, *loopback, Path(__file__).parent / "train.py", tmp_path], env=env, check=True)
    first, second = (json.loads((tmp_path / f"{rank}.json").read_text()) for rank in (0, 1))
    assert first["weights"] == second["weights"]
    for rank in (first, second):
        assert rank["losses"] == pytest.approx(rank["eager_losses"], rel=1e-5)
        assert rank["losses"][-1] < rank["losses"][0]
        assert rank["cache"]["damaged_entries"] == rank["cache"]["failed_writes"] == 0
    assert first["cache"]["misses"] > 0
    assert second["cache"]["disk_hits"] > 0
