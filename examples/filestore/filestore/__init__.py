"""A web file store that keeps its files encrypted at rest, with gpucrypt."""
