"""Files, folders and standard input, as text and as documents."""

import contextlib
import gzip
import json
import mmap
import os
import re
import sys
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, Any, NamedTuple

from accelsched._checks import RepeatedKey, fault_at
from accelsched.cli.input.load_json import load_json
from accelsched.errors import Fault, InvalidInputError, refuse

MAX_BYTES = 2**30
SUFFIXES = (".yaml", ".yml", ".json")

_LARGE = 2**24
_STDIN = "-"
_STARTS_LIKE_JSON = re.compile(r"\s*[{\[]")
_API_VERSION = re.compile(r"""^apiVersion *:|[{,]\s*["']?apiVersion["']? *:""", re.MULTILINE)
_RENDERERS = {
    **dict.fromkeys(("kustomization.yaml", "kustomization.yml", "Kustomization"), "kubectl kustomize"),
    "Chart.yaml": "helm template",
}


def _refusal(path: str, code: str, message: str) -> InvalidInputError:
    return InvalidInputError(Fault(code, message, source=_name(path)))


def _name(path: str) -> str:
    return "<stdin>" if path == _STDIN else path


def _unreadable(path: str, error: OSError) -> InvalidInputError:
    hint = "; download it, or pipe it to '-f -'" if "://" in path else ""
    return _refusal(path, "unreadable", f"cannot be read: {error.strerror}{hint}")


def _read_bytes(stream: IO[bytes] | gzip.GzipFile, path: str) -> bytes | mmap.mmap:
    """A large plain file is mapped into memory, which saves a copy of it."""
    size, chunks, length = os.path.getsize(path) if path != _STDIN else 0, list[bytes](), 0
    if _LARGE <= size <= MAX_BYTES and not isinstance(stream, gzip.GzipFile):
        return mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_COPY)
    while max(size, length) <= MAX_BYTES:
        if not (chunk := stream.read(2**20)):
            return b"".join(chunks)
        chunks.append(chunk)
        length += len(chunk)
    raise _refusal(path, "too-large", f"is larger than the limit, {MAX_BYTES // 2**20} MiB")


def read_text(path: str) -> str:
    """The text of a file, or of standard input for `-`. Like kubectl, it takes UTF-8 and UTF-16.

    A file whose name ends in `.gz` is unpacked.
    """
    try:
        with contextlib.nullcontext(sys.stdin.buffer) if path == _STDIN else open(path, "rb") as stream:
            data = _read_bytes(gzip.GzipFile(fileobj=stream) if path.endswith(".gz") else stream, path)
        return str(data, json.detect_encoding(data[:4]))
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise _refusal(path, "unreadable", "is not a whole gzip file") from None
    except OSError as error:
        raise _unreadable(path, error) from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise fault_at(_name(path), line, "encoding", "is not UTF-8 text; save it as UTF-8") from None


def _refuse_unrendered(path: str) -> None:
    folder, name = os.path.split(path)
    if name in _RENDERERS:
        fix = f"{_RENDERERS[name]} {folder or '.'} | accelsched ... -f -"
        raise _refusal(path, "unrendered", f"changes the files beside it; pass the rendered output: {fix}")


def _files_below(top: str) -> Iterator[str]:
    """The manifests in a folder and those under it, in order of name. Hidden ones are left out."""

    def fail(error: OSError) -> None:
        raise _unreadable(error.filename, error)

    visited = set()
    for folder, folders, names in os.walk(top, onerror=fail, followlinks=True):
        if (real := os.path.realpath(folder)) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(names):
            if name in _RENDERERS or (name.lower().endswith(SUFFIXES) and not name.startswith(".")):
                yield os.path.join(folder, name)


def only_manifests(paths: Iterable[str]) -> list[str]:
    """The files, less those with no `apiVersion`, templates, and the inputs of Kustomize and Helm."""

    def is_manifest(path: str) -> bool:
        if os.path.basename(path) in _RENDERERS or not _API_VERSION.search(text := read_text(path)):
            return False
        try:
            return "{{" not in text or bool(parse(text, path))
        except InvalidInputError:
            return False

    found = (file for path in paths for file in (_files_below(path) if os.path.isdir(path) else [path]))
    return [path for path in found if path == _STDIN or is_manifest(path)]


def _files(paths: Iterable[str]) -> Iterable[str]:
    """Each file once, however many of the paths lead to it."""
    files: dict[str, str] = {}
    for path in paths:
        found = list(_files_below(path)) if path != _STDIN and os.path.isdir(path) else [path]
        if not found:
            raise _refusal(path, "not-found", "has no .yaml, .yml or .json file")
        for file in found:
            _refuse_unrendered(file)
            files.setdefault(file if file == _STDIN else os.path.realpath(file), file)
    return files.values()


class Loaded(NamedTuple):
    """A document, with its `file:line`."""

    data: Any
    source: str
    repeated_keys: tuple[RepeatedKey, ...]


def parse(text: str, path: str) -> list[Loaded]:
    """The documents in the text of a file, less the empty ones."""

    def documents(loader: Any) -> Iterator[Loaded]:
        repeats: list[RepeatedKey] = []
        for line, data in loader(text, _name(path), repeats):
            if data is not None:
                yield Loaded(data, f"{_name(path)}:{line}", tuple(repeats))
            repeats.clear()

    text = text.replace("\n\ufeff", "\n")  # Files joined with `cat` keep their byte-order marks.
    is_json = path.lower().endswith((".json", ".json.gz"))
    if is_json or _STARTS_LIKE_JSON.match(text):
        try:
            return list(documents(load_json))
        except InvalidInputError as error:
            # YAML can start with a brace too.
            if is_json or error.code != "syntax":
                raise
    from accelsched._yaml import load_yaml

    return list(documents(load_yaml))


def load(paths: Sequence[str]) -> list[Loaded]:
    """Every document of the files and folders. One error names all the bad files."""
    documents: list[Loaded] = []
    faults: list[Fault] = []
    named = set(paths)
    for path in _files(paths):
        try:
            if path.lower().endswith((".csv", ".csv.gz")):
                raise _refusal(path, "wrong-type", "is not a manifest; a trace goes with --trace")
            text = read_text(path)
            if path in named and (not text or text.isspace()):
                raise _refusal(path, "empty", "is empty; did the command that wrote it fail?")
            documents += parse(text, path)
        except InvalidInputError as error:
            faults += error.faults
    refuse(faults)
    return documents
