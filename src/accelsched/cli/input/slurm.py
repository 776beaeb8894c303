"""Batch scripts, and the files of a Slurm site."""

import contextlib
import glob
import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from accelsched import partitions
from accelsched.cli.input.files import read_text
from accelsched.errors import Fault, InvalidInputError

if TYPE_CHECKING:
    from accelsched.partitions import Site

_READ_AT_MOST = 2**26 + 4
"""Enough bytes to pass the library's limit on characters, however wide they are."""


def read_script(path: str) -> str:
    """sbatch reads bytes: it refuses a byte-order mark, and minds no encoding in comments."""
    try:
        with contextlib.nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as stream:
            return stream.read(_READ_AT_MOST).decode(errors="replace")
    except OSError as error:
        raise InvalidInputError(Fault("unreadable", f"cannot be read: {error.strerror}")) from None


def is_script(path: str) -> bool:
    """Whether a word that follows `--site PATH` names a script, and not one more file of the site."""
    if not os.path.isfile(path):
        return not os.path.exists(path)  # A pipe can be read only once, so it is not looked at.
    with contextlib.suppress(OSError), open(path, "rb") as stream:
        start = stream.read(4096)
        return b"#!" in start[:5] or b"#SBATCH" in start
    return True


def read_site(paths: Sequence[str]) -> "Site":
    """Read files and folders as one site. Included files are sought beside slurm.conf."""
    files = [file for path in paths for file in (_files_in(path) if os.path.isdir(path) else [path])]
    texts = {"<stdin>" if file == "-" else file: read_text(file) for file in dict.fromkeys(files)}
    confs = [file for file in texts if os.path.basename(file) == "slurm.conf"]
    folder = os.path.dirname((confs or [file for file in texts if file.endswith(".conf")] or files)[0])

    def include(name: str) -> str | None:
        pattern = os.path.join(glob.escape(folder), glob.escape(name).replace("[*]", "*"))
        found = sorted(filter(os.path.isfile, glob.glob(pattern)))
        return "\n".join(map(read_text, found)) if found or "*" in name else None

    return partitions.read_site(texts, include=include)


def _files_in(folder: str) -> list[str]:
    def named(pattern: str) -> list[str]:
        return sorted(glob.glob(os.path.join(glob.escape(folder), pattern)))

    if not (files := named("slurm.conf") or named("scontrol*")):
        message = "has no slurm.conf, and no file whose name starts with 'scontrol'"
        raise InvalidInputError(Fault("not-found", message, source=folder))
    return files + named("sacctmgr*")
