"""`accelsched tpu`."""

import argparse
import sys

from accelsched.cli.commands import Exit
from accelsched.cli.input.options import add_files, add_object_options, add_output
from accelsched.cli.output.json import show_json
from accelsched.cli.output.slice_text import show_slice, show_slices
from accelsched.cli.output.terminal import Page
from accelsched.errors import Fault, InvalidInputError
from accelsched.resources import Quantity
from accelsched.tpu import Slice, list_slices, smallest_slice


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="NAME", help="a slice, such as v5p-128, or a generation")
    add_output(parser)
    slices = parser.add_argument_group("describing slices")
    slices.add_argument("--chips-per-host", type=int, metavar="N", help="where the slice has a choice")
    slices.add_argument("--chips", type=int, metavar="N", help="find NAME's smallest with so many chips")
    slices.add_argument("--hbm", metavar="SIZE", help="find its smallest with so much memory, such as 800Gi")
    add_files(parser, required=False)
    add_object_options(parser)
    parser.add_argument(
        "--max-pods", type=int, default=4096, metavar="N", help="the most pods shown of a job (default: 4096)"
    )


def _misuse(message: str) -> InvalidInputError:
    return InvalidInputError(Fault("usage", message))


def run(options: argparse.Namespace) -> Exit:
    """Describe slices, or check manifests."""
    searches = options.chips is not None or options.hbm is not None
    modes = (options.paths is not None, searches, options.chips_per_host is not None)
    if (options.name is None) == (options.paths is None):
        raise _misuse("give either a slice's name, such as v5p-128, or -f with a manifest")
    if sum(modes) > 1:
        raise _misuse("give only one of -f, --chips-per-host, and --chips or --hbm")
    if options.paths:
        if not 0 <= options.max_pods <= sys.maxsize // 2:
            raise _misuse("--max-pods must be a count, from 0")
        from accelsched.cli.commands.tpu_check import run_check

        return run_check(options)
    if not (any(modes) or "-" in options.name):
        show_slices(list_slices(options.name), options.output)
    elif searches:
        return _show_smallest(options)
    else:
        show_slice(Slice.parse(options.name, chips_per_host=options.chips_per_host), options.output)
    return Exit.YES


def _show_smallest(options: argparse.Namespace) -> Exit:
    hbm = Quantity.parse("0" if options.hbm is None else options.hbm)
    if 0 < hbm.units < 2**20:
        raise _misuse(f"--hbm {hbm} is a number of bytes; give a unit, as in 800Gi")
    found = smallest_slice(options.name, chips=options.chips or 0, hbm=hbm)
    if found:
        show_slice(found, options.output)
        return Exit.YES
    if options.output == "json":
        show_json({"slices": []})
    else:
        most = list_slices(options.name)[-1]
        page = Page()
        page.paragraph(f"None is so large: {most} has {most.chips} chips and {most.hbm_gib} GiB of HBM.")
        page.show()
    return Exit.NO
