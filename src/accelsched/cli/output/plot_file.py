"""The file that a picture goes to."""

import argparse
import contextlib
import importlib
import os

from accelsched.errors import Fault, InvalidInputError

_FORMATS = ("png", "svg", "pdf")


def picture_format(path: str) -> str:
    return os.path.splitext(path)[1][1:].lower()


def picture_path(path: str) -> str:
    """Check `--plot`, and that matplotlib is there, before any time is spent on a replay."""
    if picture_format(path) not in _FORMATS:
        raise argparse.ArgumentTypeError("the name must end in .png, .svg or .pdf")
    if not os.path.isdir(os.path.dirname(path) or "."):
        raise argparse.ArgumentTypeError("its folder does not exist")
    importlib.import_module("matplotlib")
    return path


def write_whole(path: str, data: bytes) -> None:
    """Write a file whole, or leave what was there."""
    target = os.path.realpath(path)
    scratch = os.path.join(os.path.dirname(target), f".accelsched-{os.urandom(8).hex()}")
    try:
        with open(scratch, "xb") as stream:
            stream.write(data)
        with contextlib.suppress(FileNotFoundError):
            os.chmod(scratch, os.stat(target).st_mode & 0o777)
        os.replace(scratch, target)
    except OSError as error:
        raise InvalidInputError(
            Fault("unwritable", f"cannot be written: {error.strerror}", source=path)
        ) from None
    finally:
        with contextlib.suppress(OSError):
            os.remove(scratch)
