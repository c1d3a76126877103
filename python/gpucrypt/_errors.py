"""The package's exceptions. Bad arguments raise TypeError or ValueError instead."""


class Error(Exception):
    """libcrypto or the provider failed. The message carries their reasons."""


class AuthenticationError(Error):
    """The data was changed or cut short, or the key or the associated data is wrong."""
