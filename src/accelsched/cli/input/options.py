"""The options that commands share, and the reading of what they name."""

import argparse
import sys
from typing import TYPE_CHECKING, Any

from accelsched._checks import repeats_in_words
from accelsched.cli.output.terminal import Page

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


def reading_options(options: argparse.Namespace) -> dict[str, Any]:
    """The options of `add_reading`, as the library's keywords."""
    return {
        "namespace": options.namespace,
        "ignore_keys": options.ignore_keys,
        "assume_checks_active": not options.strict_checks,
    }


def _documents(paths: list[str]) -> "list[Document]":
    # Commands that read no manifests share these options, and should start without the readers.
    from accelsched.cli.input.files import load
    from accelsched.manifests import Document

    return [Document(data, source, repeated_keys=repeats) for data, source, repeats in load(paths)]


def read_documents(paths: list[str]) -> "list[Document]":
    """The documents in files that are not the cluster. Repeated keys are noted on standard error."""
    documents = _documents(paths)
    if repeats := [repeat for each in documents for repeat in each.repeated_keys]:
        page = Page(sys.stderr)
        page.paragraph(repeats_in_words(repeats), lead="Note: ")
        page.show()
    return documents


def read_given(options: argparse.Namespace) -> "list[Document]":
    """The documents of a command that reads a cluster. Its assumptions tell of any repeated keys."""
    return _documents(options.paths)


def read_inventory(options: argparse.Namespace) -> "Inventory":
    """Read the cluster and the jobs."""
    from accelsched.manifests import read

    return read(read_given(options), **reading_options(options))
