"""The options that commands share, and the reading of what they name."""

import argparse
import contextlib
import gc
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from accelsched.manifests import Document, Inventory


def add_output(parser: argparse.ArgumentParser) -> None:
    """Add `-o`, which sets `output`."""
    parser.add_argument(
        "-o", "--output", choices=("text", "json"), default="text", help="the format (default: text)"
    )


def add_files(parser: argparse.ArgumentParser, *, required: bool = True) -> None:
    """Add `-f`, which sets `paths`."""
    parser.add_argument(
        "-f",
        "--filename",
        dest="paths",
        action="append",
        required=required,
        metavar="PATH",
        help="a YAML or JSON file, a folder of them, or - for standard input; may be repeated",
    )


def add_object_options(parser: argparse.ArgumentParser, *, namespace: str = "default") -> None:
    """Add `-n` and `--ignore-key`, which set `namespace` and `ignore_keys`."""
    parser.add_argument(
        "-n",
        "--namespace",
        default=namespace,
        help="the namespace of objects that have none" + (f" (default: {namespace})" if namespace else ""),
    )
    parser.add_argument(
        "--ignore-key",
        dest="ignore_keys",
        action="append",
        default=[],
        metavar="KEY",
        help="pass over this unknown key rather than refuse it; may be repeated",
    )


def add_reading(parser: argparse.ArgumentParser) -> None:
    """Add the options that `reading_options` passes on."""
    add_object_options(parser)
    parser.add_argument(
        "--strict-checks",
        action="store_true",
        help="take an AdmissionCheck with no status as inactive, as Kueue does",
    )


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """Reading makes millions of objects and no cycles, so looking for cycles among them is time lost."""
    if not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def reading_options(options: argparse.Namespace) -> dict[str, Any]:
    """The options of `add_reading`, as the library's keywords."""
    return {
        "namespace": options.namespace,
        "ignore_keys": options.ignore_keys,
        "assume_checks_active": not options.strict_checks,
    }


def read_documents(paths: list[str]) -> "list[Document]":
    """The documents in the given files, each with its place."""
    # Commands that read no manifests share these options, and should start without the readers.
    from accelsched.cli.input.files import load
    from accelsched.manifests import Document

    with collector_paused():
        return [Document(data, source) for data, source in load(paths)]


def read_inventory(options: argparse.Namespace) -> "Inventory":
    """Read the cluster and the jobs in the files of `-f`."""
    from accelsched.manifests import read

    with collector_paused():
        return read(read_documents(options.paths), **reading_options(options))
