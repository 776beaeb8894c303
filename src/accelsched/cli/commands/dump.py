"""`accelsched dump`."""

import argparse
import json
import sys

from accelsched._checks import counted
from accelsched.cli.commands import Exit
from accelsched.cli.input.kubectl import take_dump
from accelsched.cli.input.options import add_cluster_access, add_namespace
from accelsched.cli.output.terminal import Page, write_lines

_encode = json.JSONEncoder(separators=(",", ":")).encode


def configure(parser: argparse.ArgumentParser) -> None:
    add_namespace(parser, "where to look if you may not list all namespaces (default: the context's)")
    add_cluster_access(parser)


def run(options: argparse.Namespace) -> Exit:
    """Print the cluster as a JSON `List`, with an object on each line."""
    items = take_dump(options)
    lines = [f"{_encode(each)}," for each in items]
    lines[-1] = lines[-1].removesuffix(",")
    write_lines(sys.stdout, ['{"apiVersion":"v1","kind":"List","items":[', *lines, "]}"])
    page = Page(sys.stderr)
    page.paragraph(f"Dumped {counted(len(items) - 1, 'object')}.")
    page.show()
    return Exit.YES
