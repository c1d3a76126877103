"""Loads and saves the model folders of Hugging Face transformers, with every file encrypted.

transformers still does the work, so shards, tied weights, conversions and device maps behave as
they do for plain files. It is given a private folder in which the small files are plain, and for
the length of the call, the safetensors functions that it uses on that folder are ours.
"""

from gpucrypt.transformers._loading import from_pretrained
from gpucrypt.transformers._saving import save_pretrained

__all__ = ["from_pretrained", "save_pretrained"]
