"""Choose a command, run it, and turn what goes wrong into a message and an exit code."""

import argparse
import gc
import importlib
import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, NoReturn

from accelsched.cli.commands import Exit
from accelsched.cli.output.terminal import Page

if TYPE_CHECKING:
    from accelsched.errors import Fault

COMMANDS = {
    "explain": ("Say whether Kueue would admit each job and, if not, why.", "-f cluster.json -f job.yaml"),
    "status": (
        "Show the tree of cohorts and queues, with usage against quota.",
        "-f cluster.json --queue llm",
    ),
    "fits": (
        "Show the largest job that starts now, with preemption, and ever, on each flavor.",
        "-f cluster.json -n vision --pod nvidia.com/gpu=8,cpu=96",
    ),
    "dump": (
        "Save what is needed of a live cluster, without environment values or arguments.",
        "--context prod > cluster.json",
    ),
    "lint": ("Find queues, quotas and jobs that will not work as meant.", "queues/ jobs/train.yaml"),
    "compare": ("Show who gains and who loses by a change to the configuration.", "-f main/ --to branch/"),
    "simulate": (
        "Replay a trace of jobs, and show each queue's waits and usage.",
        "-f cluster.json --from-empty --trace jobs.csv",
    ),
    "size": (
        "Find the least extra quota, in whole nodes, with which a trace meets a target wait.",
        "h100 -f cluster.json --from-empty --trace jobs.csv --target p95=1h --node nvidia.com/gpu=8",
    ),
    "gang": (
        "Write or check a job's gang for YuniKorn, Volcano or coscheduling, and say if it fits its queue.",
        "-f spark-job.yaml -f queues.yaml --for yunikorn --queue root.data",
    ),
    "tpu": (
        "Describe a TPU slice, write manifests for it, or check a job against it.",
        "v6e-16 --emit jobset",
    ),
    "task": (
        "Say what a Flyte task is launched with, and whether it registers.",
        "-f values.yaml --project speech --domain production --requests cpu=2,mem=4Gi",
    ),
    "partitions": (
        "Say whether a Slurm site would run a batch script and, if not, what to change.",
        "--site /etc/slurm/slurm.conf train.sbatch -- --time=4:00:00",
    ),
}
"""What each command does, and the arguments of an example."""

MAX_FAULTS = 50

_EXTRAS = {"yaml": ("PyYAML", "cli"), "matplotlib": ("matplotlib", "plot")}
_EXIT_CODES = "Exit codes: 0 yes, 1 no, 2 bad input or nothing to decide, 3 unknown."


class _Parser(argparse.ArgumentParser):
    example = ""

    def format_help(self) -> str:
        return f"Example: accelsched {self.example}\n\n{super().format_help()}"

    def error(self, message: str) -> NoReturn:
        """Say it in one line, as for any other bad input."""
        sys.exit(int(_complain(f"{message.removeprefix('argument ')} (see '{self.prog} --help')")))

    def with_option(self, fault: "Fault") -> "Fault":
        """Name the option, if the fault is in a keyword of the library that is an option's `dest`."""
        keyword, bracket, rest = fault.path.partition("[")
        for action in () if fault.source else self._actions:
            if action.dest == keyword:
                name = action.option_strings[-1] if action.option_strings else action.metavar
                return type(fault)(fault.code, fault.message, f"{name}{bracket}{rest}", nearest=fault.nearest)
        return fault


def console() -> int:
    """The entry point of the programs. Unlike `main`, it may change settings of the whole process."""
    # Reading makes millions of objects and no cycles, so looking for cycles among them is time lost.
    gc.set_threshold(10_000_000, 50, 100)
    try:
        return main()
    finally:
        gc.freeze()  # Python would search them all once more on its way out.


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line and return its exit code."""
    try:
        return int(_run(sys.argv[1:] if arguments is None else arguments))
    except KeyboardInterrupt:
        return int(Exit.INTERRUPTED)
    except OSError as error:
        # Python flushes standard output once more on its way out, and would complain again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            return int(Exit.PIPE_CLOSED)
        return int(_complain(f"cannot write the output: {error.strerror}"))


def _run(arguments: Sequence[str]) -> Exit:
    from accelsched.errors import AccelschedError, InvalidInputError

    name = arguments[0] if arguments else ""
    if name not in COMMANDS:
        return _without_command(arguments)
    summary, example = COMMANDS[name]
    parser = _Parser(prog=f"accelsched {name}", description=summary, epilog=_EXIT_CODES, allow_abbrev=False)
    parser.example = f"{name} {example}"
    try:
        command = importlib.import_module(f"accelsched.cli.commands.{name}")
        command.configure(parser)
        parse = getattr(command, "parse", argparse.ArgumentParser.parse_intermixed_args)
        return Exit(command.run(parse(parser, arguments[1:])))
    except InvalidInputError as error:
        more = len(error.faults) - MAX_FAULTS
        first = map(parser.with_option, error.faults[:MAX_FAULTS])
        return _complain(*map(str, first), *[f"and {more} more"] * (more > 0))
    except AccelschedError as error:
        return _complain(str(error))
    except RecursionError:
        return _complain("the input is nested too deeply")
    except MemoryError:
        return _complain("the input is too large for the memory at hand")
    except ModuleNotFoundError as error:
        if error.name not in _EXTRAS:
            raise
        package, extra = _EXTRAS[error.name]
        return _complain(
            f"this needs {package}, from the '{extra}' extra. In a checkout of accelsched, run: "
            f"pip install '.[{extra}]' (or, with its Git URL: pip install 'accelsched[{extra}] @ git+URL')"
        )


def _without_command(arguments: Sequence[str]) -> Exit:
    parser = _Parser(
        prog="accelsched",
        description="Scheduling decisions for accelerator jobs, with their reasons and without a cluster.",
        epilog=_EXIT_CODES,
    )
    parser.example = f"explain {COMMANDS['explain'][1]}"
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, (summary, _) in COMMANDS.items():
        commands.add_parser(name, help=summary)
    if not parser.parse_args(arguments[:1]).version:
        parser.print_help(sys.stderr)
        return Exit.BAD_INPUT
    from importlib.metadata import version

    print("accelsched", version("accelsched"))
    return Exit.YES


def _complain(*messages: str) -> Exit:
    page = Page(sys.stderr)
    for message in messages:
        page.line(("error:", "red"), " ", message)
    page.show()
    return Exit.BAD_INPUT
