"""One rank of the test of DistributedDataParallel. It writes what it saw into the folder that it is given."""

import copy
import json
import sys
from pathlib import Path

import torch
from torch import distributed
from torch.nn.parallel import DistributedDataParallel

import fuseplan
from devices import PLACE, compiled, randn
from models import WIDTH, LlamaBlock


def train(run, x, target):
    optimizer, losses = torch.optim.SGD(run.parameters(), lr=0.5), []
    for _ in range(4):
        loss = (run(x) - target).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


distributed.init_process_group("gloo")
rank = distributed.get_rank()
model = LlamaBlock().to(PLACE)
eager = DistributedDataParallel(model)
ours = DistributedDataParallel(copy.deepcopy(model))
torch.manual_seed(rank)
x, target = randn(2, 9, WIDTH), randn(2, 9, WIDTH)
run = torch.compile(ours, backend="fuseplan", options={"device": "cuda" if PLACE == "cuda" else "sim"})
seen = {"eager_losses": train(eager, x, target), "losses": train(run, x, target)}

# The steps above compiled side by side. Here the second rank comes after the first, so it must find the first's work.
for turn in (0, 1):
    if turn == rank:
        compiled(lambda y: y.sin().sum(-1))(x)
    distributed.barrier()
seen |= {"weights": [float(each.detach().sum()) for each in ours.parameters()], "cache": fuseplan.cache_counts()}
(Path(sys.argv[1]) / f"{rank}.json").write_text(json.dumps(seen))
distributed.destroy_process_group()
