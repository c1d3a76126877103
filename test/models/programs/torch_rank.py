"""One of two ranks under torchrun. Each reads its own columns, and then its share of a model."""

import os
import sys
from pathlib import Path

import torch
import torch.distributed as distributed
from leaving import leave_with_the_others
from models.helpers import KEY
from transformers import AutoModelForCausalLM
from transformers.distributed import DistributedConfig

import gpucrypt.safetensors
import gpucrypt.transformers

FOLDER, RANK, GPUS = Path(sys.argv[1]), int(os.environ["LOCAL_RANK"]), torch.cuda.device_count()
distributed.init_process_group("gloo")
plain = AutoModelForCausalLM.from_pretrained(FOLDER / "plain")
device = RANK % GPUS if GPUS else "cpu"
with gpucrypt.safetensors.safe_open(FOLDER / "encrypted/model.safetensors", KEY, "pt", device) as f:
    half = plain.config.hidden_size // 2
    share = f.get_slice("model.embed_tokens.weight")[:, RANK * half : (RANK + 1) * half]
shares = [torch.empty(share.shape) for _ in range(2)]
distributed.all_gather(shares, share.cpu())
assert torch.equal(torch.cat(shares, 1), plain.model.embed_tokens.weight)
assert share.is_cuda == (gpucrypt.default_provider().counters()["gpu_bytes"] > 0) == (GPUS > 0)

if GPUS != 1:  # tensor parallelism takes the CPU, or a GPU for each rank
    options = {"distributed_config": DistributedConfig(tp_size=2)}
    theirs = AutoModelForCausalLM.from_pretrained(FOLDER / "plain", **options).state_dict()
    ours = gpucrypt.transformers.from_pretrained(
        AutoModelForCausalLM, FOLDER / "encrypted", KEY, **options
    ).state_dict()
    split = [name for name, tensor in ours.items() if hasattr(tensor, "to_local")]
    assert split and all(torch.equal(ours[n].to_local(), theirs[n].to_local()) for n in split)
    # Every rank calls both, and none loads before the folder is there.
    model = gpucrypt.transformers.from_pretrained(
        AutoModelForCausalLM, FOLDER / "encrypted", KEY, **options
    )
    gpucrypt.transformers.save_pretrained(model, FOLDER / "saved", KEY)
    saved = gpucrypt.transformers.from_pretrained(AutoModelForCausalLM, FOLDER / "saved", KEY)
    assert torch.equal(saved.lm_head.weight, plain.lm_head.weight)
(FOLDER / f"rank {RANK}").touch()
leave_with_the_others()
