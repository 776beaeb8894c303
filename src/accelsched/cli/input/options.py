"""The options that commands share, and the reading of what they name.

A command adds its own options first, then those about its input, and last those about its output.
"""

import argparse
import sys
from typing import TYPE_CHECKING, Any

from accelsched._checks import is_dns_label, repeats_in_words, shown
from accelsched.cli.output.terminal import Page
from accelsched.errors import Fault, InvalidInputError

if TYPE_CHECKING:
    from accelsched.manifests import Document


REPEATED: dict[str, Any] = {"action": "append", "default": []}


def misuse(message: str) -> InvalidInputError:
    """The error for options that are missing, or that do not go together."""
    return InvalidInputError(Fault("usage", message))


def add_output(parser: argparse.ArgumentParser, *more: str, verbose: str = "") -> None:
    """Add `-o`, for `text`, `json` or one of `more`. If `verbose` says what it adds, add `-v` too."""
    add = parser.add_argument_group("output").add_argument
    add("-o", "--output", choices=("text", "json", *more), default="text", help="the format (default: text)")
    if verbose:
        add("-v", "--verbose", action="store_true", help=f"also show {verbose}")


def add_submitter(parser: argparse.ArgumentParser, note: str = "") -> None:
    """Add `-u` and `-g`, which set `user` and `groups`."""
    add = parser.add_argument
    add("-u", "--user", metavar="NAME", help=f"who submits the job{note}")
    add(
        "-g",
        "--group",
        dest="groups",
        metavar="NAME",
        help="a group that the user is in; may be repeated",
        **REPEATED,
    )


def add_files(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    """Add `-f`, which sets `paths`. Return its group, which takes the other options about the input."""
    group = parser.add_argument_group("input")
    group.add_argument(
        "-f",
        "--filename",
        dest="paths",
        action="append",
        metavar="PATH",
        help="a YAML or JSON file, a folder of them, or - for standard input; may be repeated",
    )
    return group


class _GivenNamespace(argparse.Action):
    def __call__(self, parser: object, options: argparse.Namespace, value: object, _: object = None) -> None:
        if value and not is_dns_label(str(value)):
            rule = "use at most 63 lower-case letters, digits and '-'"
            raise argparse.ArgumentError(self, f"{shown(value)} cannot name a namespace: {rule}")
        options.namespace, options.namespace_given = value, True


def add_namespace(group: argparse._ActionsContainer, meaning: str, default: str = "default") -> None:
    """Add `-n`, which sets `namespace` and `namespace_given`."""
    group.add_argument(
        "-n", "--namespace", action=_GivenNamespace, default=default, metavar="NAME", help=meaning
    )
    group.set_defaults(namespace_given=False)


def add_manifests(parser: argparse.ArgumentParser, *, namespace: str = "default") -> argparse._ArgumentGroup:
    """Add `-f`, `-n` and `--ignore-key`, which sets `ignore_keys`. Return their group."""
    group, by_default = add_files(parser), f" (default: {namespace})" if namespace else ""
    add_namespace(group, f"the namespace of objects that have none{by_default}", namespace)
    group.add_argument(
        "--ignore-key",
        dest="ignore_keys",
        metavar="KEY",
        help="pass over this unknown key rather than refuse it; may be repeated",
        **REPEATED,
    )
    return group


def _seconds(text: str) -> int:
    if not (text.isascii() and text.isdigit() and 0 < int(text[:7]) <= 86400):
        raise argparse.ArgumentTypeError("give a whole number of seconds, from 1 to 86400")
    return int(text)


def add_cluster_access(parser: argparse.ArgumentParser, *, live: bool = False) -> None:
    """Add the options that `take_dump` reads and, if asked, `--live`."""
    add = parser.add_argument_group("reading a live cluster").add_argument
    if live:
        add("--live", action="store_true", help="read the cluster with kubectl; -n defaults to the context's")
    add("--context", metavar="NAME", help="kubectl's context (default: the current one)")
    add("--kubeconfig", metavar="FILE", help="kubectl's configuration (default: its own)")
    add("--nodes", action="store_true", help="take Nodes and their Pods even if no flavor has a topology")
    add(
        "--request-timeout",
        type=_seconds,
        default=120,
        metavar="SECONDS",
        help="how long each call of kubectl may take (default: 120)",
    )


def add_reading(parser: argparse.ArgumentParser) -> None:
    """Add the options of a command that reads a cluster: those of `read_given` and `reading_options`."""
    add = add_manifests(parser).add_argument
    add(
        "--complete",
        action="store_true",
        help="the input is the whole cluster: an object that it lacks does not exist",
    )
    add(
        "--strict-checks",
        action="store_true",
        help="take an AdmissionCheck with no status as inactive, as Kueue does",
    )
    add_cluster_access(parser, live=True)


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
        raise misuse("--context, --kubeconfig and --nodes go with --live")
    if not options.paths:
        raise misuse("give the cluster's objects with -f, or read them with --live")
    return _documents(options.paths)
