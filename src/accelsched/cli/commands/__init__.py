"""One module for each command.

A command is a line in `_main.COMMANDS` and a module `NAME.py`, imported only when it is run, with two
functions: `configure(parser)` adds its options and `run(options)` returns an `Exit`. One whose words
argparse cannot read alone also has `parse(parser, words)`, which returns the options.
"""

import enum


class Exit(enum.IntEnum):
    """The exit codes. The last two are what a shell reports after SIGINT and after SIGPIPE."""

    YES = 0
    NO = 1
    BAD_INPUT = 2
    UNKNOWN = 3
    INTERRUPTED = 130
    PIPE_CLOSED = 141


def leave_to_collector(*values: object) -> None:
    """Keep large values from being freed one object at a time, when the process is about to end anyway.

    They are put in a cycle, which only the garbage collector frees. `console` keeps it from looking.
    """
    cycle = [*values]
    cycle.append(cycle)
