"""Where the tests run: on the real driver with FUSEPLAN_TEST_DEVICE=cuda, and else on the simulator."""

import os

import torch

ON_GPU = os.environ.get("FUSEPLAN_TEST_DEVICE") == "cuda"
DEVICE, PLACE = ("cuda", "cuda") if ON_GPU else ("sim", "cpu")


def compiled(function, dump=None, **settings):
    return torch.compile(
        function, backend="fuseplan", options={"device": DEVICE, "dump": dump}, fullgraph=True, **settings
    )


def randn(*shape, dtype=torch.float32, grad=False):
    return torch.randn(shape).to(PLACE, dtype).requires_grad_(grad)
