from accelsched.cli.commands import Exit

__all__ = ["Exit"]
