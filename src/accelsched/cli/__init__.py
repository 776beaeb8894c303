"""The `accelsched` command: files in, text or JSON out. It holds no policy."""

from accelsched.cli._main import main

__all__ = ["main"]
