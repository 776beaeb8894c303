"""Timing in CPU seconds, which other work on the machine disturbs least."""

import statistics
import time


def cpu_seconds(work):
    """The CPU time of one call."""
    start = time.process_time()
    work()
    return time.process_time() - start


def best_of(work, repeats=5):
    """The least CPU time of several calls."""
    return min(cpu_seconds(work) for _ in range(repeats))


def side_by_side(*works, repeats=5):
    """The least CPU time of each, taking turns so that all meet the same conditions."""
    rounds = [[cpu_seconds(work) for work in works] for _ in range(repeats)]
    return [min(times) for times in zip(*rounds, strict=True)]


def _fixed_work():
    totals = {}
    for step in range(1_500_000):
        slot = step * 7919 % 5003
        totals[slot] = (totals.get(slot, (0, 0))[0] + step, slot)


def yardstick():
    """The CPU seconds of a fixed piece of pure Python: the unit that makes machines comparable."""
    return statistics.median(cpu_seconds(_fixed_work) for _ in range(3))
