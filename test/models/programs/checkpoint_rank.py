"""A rank of the tests of distributed checkpoints. Its arguments are a task and a folder."""

import json
import os
import signal
import sys
from pathlib import Path

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from leaving import leave_with_the_others
from torch.distributed._shard import sharded_tensor
from torch.distributed.checkpoint.state_dict import get_state_dict, set_state_dict
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor, Shard

import gpucrypt
from gpucrypt.checkpoint import Reader, Writer, _snapshot

TASK, FOLDER, KEY = sys.argv[1], Path(sys.argv[2]), bytes(32)
PLACE = FOLDER / "checkpoint"

dist.init_process_group("gloo")
rank, ranks = dist.get_rank(), dist.get_world_size()
mesh = DeviceMesh.from_group(dist.group.WORLD, "cuda" if TASK == "cuda" else "cpu")
_snapshot._needs_sealing = lambda _: True  # as on a GPU


class DyingWriter(Writer):
    def write_data(self, plan, planner):
        written = super().write_data(plan, planner)
        if rank == 1:
            os.kill(os.getpid(), signal.SIGKILL)
        return written


def fsdp():
    torch.manual_seed(len(TASK))  # so that a resumed model starts out different
    layers = torch.nn.Linear(11, 37), torch.nn.Tanh(), torch.nn.Linear(37, 2)
    model = torch.nn.Sequential(*layers).double()
    for module in (layers[0], model):
        fully_shard(module, mesh=mesh)
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.01 if TASK == "train" else 9)
    batch = torch.randn(12, 11, generator=torch.Generator().manual_seed(1)).double()

    def step():
        share = batch.chunk(ranks)[rank]
        loss = (model(share) - share[:, :2]).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        dist.all_reduce(total := loss.detach().clone())
        return total.item() / ranks

    def state():
        return dict(zip(("model", "optimizer"), get_state_dict(model, optimizer), strict=True))

    if TASK == "train":
        step(), step()
        saved = dcp.async_save(state(), storage_writer=Writer(PLACE, KEY), process_group=background)
    else:
        dcp.load(loaded := state(), storage_reader=Reader(PLACE, KEY))
        parts = {"model_state_dict": loaded["model"], "optim_state_dict": loaded["optimizer"]}
        set_state_dict(model, optimizer, **parts)
    losses = [step() for _ in range(3)]
    if rank == 0:
        (FOLDER / "losses").write_text(json.dumps(losses))
    if TASK == "train":
        saved.result()
        dcp.save(state(), storage_writer=DyingWriter(PLACE, KEY))


def rows_and_columns():
    whole = torch.arange(3000 * 2000, dtype=torch.int32, device=TASK).view(3000, 2000)
    rows, columns = whole.chunk(2)[rank], whole.chunk(2, 1)[rank]
    place = sharded_tensor.ShardMetadata(
        [1500 * rank, 0], [1500, 2000], f"rank:{rank}/{rows.device}"
    )
    shards = [sharded_tensor.Shard(rows, place)]
    state = {
        "rows": DTensor.from_local(rows, mesh, [Shard(0)]),
        "older kind": sharded_tensor.init_from_local_shards(shards, 3000, 2000),
        "replicated": whole[:9],
    }
    for save in (dcp.save, lambda *state, **how: dcp.async_save(*state, **how).result()):
        save(state, storage_writer=Writer(PLACE, KEY))
        loaded = {
            "rows": DTensor.from_local(0 * columns, mesh, [Shard(1)]),
            "older kind": 0 * whole,
            "replicated": 0 * whole[:9],
        }
        dcp.load(loaded, storage_reader=Reader(PLACE, KEY))
        assert torch.equal(loaded["rows"].to_local(), columns)
        assert torch.equal(loaded["older kind"], whole)
        assert torch.equal(loaded["replicated"], whole[:9])
    assert TASK == "cpu" or gpucrypt.default_provider().counters()["gpu_bytes"] > whole.nbytes
    try:
        dcp.save(state, storage_writer=Writer(FOLDER / "two keys", bytes([rank]) * 32))
    except dcp.CheckpointException as error:
        assert "under this key" in str(error)
        (FOLDER / f"rank {rank}").touch()


background = dist.new_group()  # async_save's messages must not mix with training's
fsdp() if TASK in ("train", "resume") else rows_and_columns()
leave_with_the_others()
