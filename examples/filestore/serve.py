#!/usr/bin/env python3
"""Starts the encrypted file store. See docs/filestore.md."""

from filestore.command import main

if __name__ == "__main__":
    main()
