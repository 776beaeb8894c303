"""Run the command in this process."""

import contextlib
import io
import json
from typing import NamedTuple
from unittest import mock

from accelsched.cli import main


class Printed(NamedTuple):
    code: int
    out: str
    err: str


def accelsched(*words, given="", merged=False):
    """Run a command line. `given` is its standard input: text, or a list of objects.

    With `merged`, standard error goes into `out`, as on a terminal.
    """
    text = (
        given if isinstance(given, str) else json.dumps({"apiVersion": "v1", "kind": "List", "items": given})
    )
    stdin, out, err = (
        io.TextIOWrapper(io.BytesIO(each), encoding="utf-8") for each in (text.encode(), b"", b"")
    )
    with (
        mock.patch("sys.stdin", stdin),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(out if merged else err),
    ):
        try:
            code = main(list(map(str, words)))
        except SystemExit as stop:
            code = stop.code
    out.seek(0), err.seek(0)
    return Printed(code, out.read(), err.read())
