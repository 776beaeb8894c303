"""The exit codes that all commands share."""

import enum


class Exit(enum.IntEnum):
    """The last two are what a shell reports for a process ended by SIGINT and by SIGPIPE."""

    YES = 0
    NO = 1
    BAD_INPUT = 2
    UNKNOWN = 3
    INTERRUPTED = 130
    PIPE_CLOSED = 141
