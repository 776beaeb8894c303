"""The options that commands share, and the reading of what they name."""

import argparse
import sys
from typing import TYPE_CHECKING, Any

from accelsched._checks import repeats_in_words
from accelsched.cli.output.terminal import Page
from accelsched.errors import Fault, InvalidInputError

if TYPE_CHECKING:
    from accelsched.manifests import Document, Inventory


def add_output(parser: argparse.ArgumentParser, *more: str) -> None:
    """Add `-o`, which sets `output` to `text`, `json` or one of `more`."""
    parser.add_argument(
        "-o", "--output", choices=("text", "json", *more), default="text", help="the format (default: text)"
    )


def add_files(parser: argparse.ArgumentParser, *, required: bool = False) -> None:
    """Add `-f`, which sets `paths`. Where there is `--live`, `read_given` asks for one of the two."""
    parser.add_argument(
        "-f",
        "--filename",
        dest="paths",
        action="append",
        required=required,
        metavar="PATH",
        help="a YAML or JSON file, a folder of them, or - for standard input; may be repeated",
    )


class _GivenNamespace(argparse.Action):
    def __call__(self, parser: object, options: argparse.Namespace, value: object, _: object = None) -> None:
        options.namespace, options.namespace_given = value, True


def add_namespace(parser: argparse.ArgumentParser, meaning: str, default: str = "default") -> None:
    """Add `-n`, which sets `namespace` and `namespace_given`."""
    parser.add_argument("-n", "--namespace", action=_GivenNamespace, default=default, help=meaning)
    parser.set_defaults(namespace_given=False)


def add_object_options(parser: argparse.ArgumentParser, *, namespace: str = "default") -> None:
    """Add `-n` and `--ignore-key`, which set `namespace` and `ignore_keys`."""
    by_default = f" (default: {namespace})" if namespace else ""
    add_namespace(parser, f"the namespace of objects that have none{by_default}", namespace)
    parser.add_argument(
        "--ignore-key",
        dest="ignore_keys",
        action="append",
        default=[],
        metavar="KEY",
        help="pass over this unknown key rather than refuse it; may be repeated",
    )


def _seconds(text: str) -> int:
    if not (text.isascii() and text.isdigit() and 0 < int(text[:7]) <= 86400):
        raise argparse.ArgumentTypeError("give a whole number of seconds, from 1 to 86400")
    return int(text)


def add_cluster_access(parser: argparse.ArgumentParser, *, live: bool = False) -> None:
    """Add the options that `take_dump` reads and, if asked, `--live`."""
    add = parser.add_argument_group("reading a live cluster").add_argument
    if live:
        add("--live", action="store_true", help="read the cluster with kubectl; -n defaults to its namespace")
    add("--context", metavar="NAME", help="kubectl's context (default: the current one)")
    add("--kubeconfig", metavar="FILE", help="kubectl's configuration (default: its own)")
    add("--nodes", action="store_true", help="take Nodes and their Pods even if no flavor has a topology")
    add(
        "--request-timeout",
        type=_seconds,
        default=120,
        metavar="SECONDS",
        help="for each call (default: 120)",
    )


def add_reading(parser: argparse.ArgumentParser) -> None:
    """Add the options that `read_given` reads and those that `reading_options` passes on."""
    add_cluster_access(parser, live=True)
    add_object_options(parser)
    parser.add_argument(
        "--complete",
        action="store_true",
        help="the input is the whole cluster: an object that it lacks does not exist",
    )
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
        "complete": options.complete,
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
    """The documents of `--live` and `-f`. Call it before `reading_options`: it may set the namespace."""
    if options.live:
        from accelsched.cli.input.kubectl import take_dump
        from accelsched.manifests import Document

        files = _documents(options.paths or [])
        return [Document(take_dump(options), "<cluster>"), *files]
    if options.context is not None or options.kubeconfig is not None or options.nodes:
        raise InvalidInputError(Fault("usage", "--context, --kubeconfig and --nodes need --live"))
    if not options.paths:
        raise InvalidInputError(
            Fault("usage", "give the cluster's objects with -f, or read them with --live")
        )
    return _documents(options.paths)


def read_inventory(options: argparse.Namespace) -> "Inventory":
    """Read the cluster and the jobs."""
    from accelsched.manifests import read

    return read(read_given(options), **reading_options(options))
