import pytest
import torch
from torch.fx import Node

import fuseplan
import fuseplan.backend
from devices import ON_GPU

collect_ignore = [] if ON_GPU else ["test_on_gpu.py"]

# Those that compute, but lack PyTorch's tags for it.
UNTAGGED = (
    "softmax",
    "_to_copy",
    "convert_element_type",
    "_norm",
    "_backward",
    "cumsum",
    "cat",
    "masked_fill",
    "prims.",
)
NOT_OURS = ("attention", "convolution", "broadcast_in_dim", "iota")


def computes(node: Node):
    """Whether a node is elementwise or a reduction, by PyTorch's account and not by our table."""
    if not isinstance(node.target, torch._ops.OpOverload) or any(word in str(node.target) for word in NOT_OURS):
        return False
    tagged = {torch.Tag.pointwise, torch.Tag.reduction} & set(node.target.tags)
    return bool(tagged) or any(word in str(node.target) for word in UNTAGGED)


class Graphs:
    """What the backend was given and what it made, since the test began."""

    def __init__(self):
        self.count = 0
        self.given, self.left, self.fusions, self.operations = [], [], [], set()

    def add(self, before, after):
        self.count += 1
        self.given += [str(node.target) for node in before.graph.nodes if computes(node)]
        self.left += [str(node.target) for node in after.graph.nodes if computes(node)]
        self.fusions += [node.target for node in after.graph.nodes if isinstance(node.target, fuseplan.Fusion)]
        self.operations |= {str(node.target) for node in after.graph.nodes}


@pytest.fixture
def graphs(monkeypatch):
    seen, rewrite = Graphs(), fuseplan.backend.rewritten

    def watched(module, settings):
        made = rewrite(module, settings)
        seen.add(module, made)
        return made

    monkeypatch.setattr(fuseplan.backend, "rewritten", watched)
    return seen


@pytest.fixture(autouse=True)
def _fresh_start():
    torch.compiler.reset()
    torch.manual_seed(0)
