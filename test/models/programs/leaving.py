"""How the programs that run under torchrun end."""

import os

import torch.distributed


def leave_with_the_others():
    """Ends this rank with success, and without Python's shutdown.

    Gloo's threads outlive `destroy_process_group` while a mesh or a model holds the group. One that
    frees its last tensor during the shutdown makes PyTorch abort the process.
    """
    torch.distributed.barrier()
    torch.distributed.destroy_process_group()
    os._exit(0)
