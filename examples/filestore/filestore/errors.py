"""Failures whose messages are meant for the store's owner."""


class StartError(Exception):
    """The store can't start."""


class DiskFullError(Exception):
    """An upload doesn't fit."""


class IncompleteUploadError(Exception):
    """The client stopped before the end of its upload."""
