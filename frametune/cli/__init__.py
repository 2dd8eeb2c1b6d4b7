"""The `frametune` command. Each subcommand is a thin twin of a library call."""

from frametune.cli.app import main

__all__ = ["main"]
