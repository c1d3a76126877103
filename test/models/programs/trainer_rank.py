"""A rank that trains with dropout, and must end up the same when it resumes from halfway."""

from pathlib import Path

import torch
import transformers
from leaving import leave_with_the_others

from gpucrypt.transformers import Trainer


class Model(torch.nn.Linear):
    def forward(self, x):
        return {"loss": torch.dropout(super().forward(x), 0.5, True).square().mean()}


def train(seed, checkpoint=None):
    arguments = transformers.TrainingArguments(
        "run", max_steps=4, save_steps=2, per_device_train_batch_size=2, use_cpu=True, data_seed=1
    )
    data = [{"x": row} for row in torch.arange(96.0).view(24, 4)]
    torch.manual_seed(seed)
    trainer = Trainer(Model(4, 9), arguments, train_dataset=data, key=bytes(32))
    torch.manual_seed(seed + arguments.process_index)
    trainer.train(checkpoint)
    return trainer.model.weight


assert torch.equal(train(1), train(5, "run/checkpoint-2"))
Path(f"rank {torch.distributed.get_rank()}").touch()
leave_with_the_others()
