"""`accelsched tpu`."""

import argparse
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from accelsched.cli.commands import Exit
from accelsched.cli.input.options import add_manifests, add_output, misuse, read_documents
from accelsched.cli.input.values import argument
from accelsched.cli.output.json import show_json
from accelsched.cli.output.slice_text import show_none, show_slice, show_slices
from accelsched.cli.output.terminal import Page
from accelsched.errors import Fault, InvalidInputError
from accelsched.resources import Quantity
from accelsched.tpu import GENERATIONS, Slice, list_slices, smallest_slice


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's options."""
    parser.add_argument("slice", nargs="?", metavar="NAME", help="a slice, such as v5p-128, or a generation")
    add = parser.add_argument_group("finding a slice, of NAME's generation or else of each").add_argument
    add("--chips", type=int, metavar="N", help="the smallest with so many chips")
    add(
        "--hbm",
        type=argument(Quantity.parse),
        metavar="SIZE",
        help="the smallest with so much memory, such as 800Gi",
    )
    add("--chips-per-host", type=int, metavar="N", help="where a named slice has a choice")
    add = parser.add_argument_group("writing manifests for a slice").add_argument
    add("--emit", choices=("jobset", "lws", "kueue"), action="append", help="what to write; may be repeated")
    add("--slices", dest="count", type=int, metavar="N", help="how many slices (default: 1)")
    add("--name", metavar="JOB", help="the job's name (default: tpu-job)")
    add("--queue", metavar="NAME", help="the name of the queues (default: tpu)")
    add("--image", help="the container's image (default: python:3.12)")
    add = parser.add_argument_group("checking manifests").add_argument
    add("--env", action="store_true", help="show each worker's variables, which JSON always has")
    add(
        "--max-pods",
        type=int,
        metavar="N",
        help="show them for at most so many pods of a job (default: 4096)",
    )
    add_manifests(parser)
    add_output(parser)


def run(options: argparse.Namespace) -> Exit:
    """Describe slices, write manifests for one, or check manifests."""
    if options.slice and options.slice.endswith((".yaml", ".yml", ".json")):
        raise misuse(f"put -f before a file, as in -f {options.slice}")
    searches = options.chips is not None or options.hbm is not None
    given = {"count": options.count, "name": options.name, "queue": options.queue, "image": options.image}
    given = {key: value for key, value in given.items() if value is not None}
    if (options.slice is not None or searches) == (options.paths is not None):
        raise misuse("give either a slice's name, such as v5p-128, or -f with a manifest")
    if options.chips_per_host is not None and (searches or options.paths):
        raise misuse("give only one of -f, --chips-per-host, and --chips or --hbm")
    if given and not options.emit:
        raise misuse("--slices, --name, --queue and --image go with --emit")
    is_one = options.slice is not None and (
        searches or options.chips_per_host is not None or "-" in options.slice
    )
    if options.emit and not is_one:
        raise misuse("--emit needs one slice, such as v6e-16, or a generation with --chips or --hbm")
    if options.paths:
        if not 0 <= (options.max_pods or 0) <= sys.maxsize // 2:
            raise misuse("--max-pods must be a count, from 0")
        return _check(options)
    slices = _smallest(options) if searches else _named(options, is_one)
    if not slices:
        largest = (list_slices(each)[-1] for each in _generations(options))
        show_none(max(largest, key=lambda each: each.hbm_gib), options.output)
    elif options.emit:
        _emit(slices[0], options, given)
    elif is_one:
        show_slice(slices[0], options.output)
    else:
        show_slices(slices, options.output)
    return Exit.YES if slices else Exit.NO


def _check(options: argparse.Namespace) -> Exit:
    # To describe a slice takes none of the readers of manifests.
    from accelsched.cli.output.tpu_text import show_reports
    from accelsched.manifests import check_tpus

    documents = read_documents(options.paths)
    reports = check_tpus(documents, namespace=options.namespace, ignore_keys=options.ignore_keys)
    if not reports:
        raise InvalidInputError(Fault("not-found", "nothing to check: no job in the input uses TPUs"))
    shows_pods = options.env or options.output == "json"
    most = options.max_pods if options.max_pods is not None else 4096 if shows_pods else 0
    show_reports(reports, options.output, most)
    outcomes = {report.outcome for report in reports}
    return Exit.NO if "error" in outcomes else Exit.UNKNOWN if "unknown" in outcomes else Exit.YES


def _named(options: argparse.Namespace, is_one: bool) -> Sequence[Slice]:
    if is_one:
        return [Slice.parse(options.slice, chips_per_host=options.chips_per_host)]
    return list_slices(options.slice)


def _generations(options: argparse.Namespace) -> Sequence[str]:
    return list(GENERATIONS) if options.slice is None else [options.slice]


def _smallest(options: argparse.Namespace) -> Sequence[Slice]:
    hbm = 0 if options.hbm is None else options.hbm
    found = (smallest_slice(each, chips=options.chips or 0, hbm=hbm) for each in _generations(options))
    return [each for each in found if each is not None]


def _emit(tpu: Slice, options: argparse.Namespace, given: Mapping[str, Any]) -> None:
    from accelsched.manifests import tpu_manifests

    kinds = dict.fromkeys(options.emit)
    items = [
        each for kind in kinds for each in tpu_manifests(tpu, kind, namespace=options.namespace, **given)
    ]
    if options.output == "json":
        show_json({"apiVersion": "v1", "kind": "List", "items": items})
        return
    from accelsched._yaml import dump_yaml

    page = Page()
    for line in "---\n".join(map(dump_yaml, items)).splitlines():
        page.line(line)
    page.show()
