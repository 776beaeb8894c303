"""A picture of usage against quota, and of waiting jobs, over time."""

import contextlib
import io
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import matplotlib.style
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from accelsched import quota
from accelsched._text import printable
from accelsched.cli.output.replay_text import Unit
from accelsched.errors import Fault, InvalidInputError
from accelsched.quota._internal import each_quota

MAX_QUEUES, MAX_FLAVORS = 5, 4

_COLOURS = {"": "#0072b2", "before": "#f0a860", "after": "#0072b2"}
_TIME_UNITS = ((86400, "days"), (3600, "hours"), (60, "minutes"))
_STYLE = {
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "axes.formatter.useoffset": False,
    "agg.path.chunksize": 10_000,
}


class _Row(NamedTuple):
    """What is drawn of one queue, or of all together, in one replay. Amounts are by flavor."""

    usage: Mapping[str, quota.Series]
    nominal: dict[str, float]
    waiting: quota.Series


def _row(lines: Sequence[quota.Timeline], resource: str) -> _Row:
    by_flavor: dict[str, list[quota.Timeline]] = {}
    for line in lines:
        for flavor, name in line.usage:
            if name == resource:
                by_flavor.setdefault(flavor, []).append(line)
    return _Row(
        {name: quota.Series.total(e.usage[name, resource] for e in own) for name, own in by_flavor.items()},
        {name: sum(each.nominal[name, resource] for each in own) for name, own in by_flavor.items()},
        quota.Series.total(line.waiting for line in lines),
    )


def _area(steps: quota.Series, end: float) -> float:
    spans = zip(steps.times, (*steps.times[1:], end), steps.values, strict=True)
    return sum((stop - start) * value for start, stop, value in spans)


def _notable(runs: Sequence[Mapping[str, quota.Timeline]], end: float) -> list[str]:
    """Queue names in order. If not all fit, those whose jobs wait most (or change most) come first."""
    waited: dict[str, float] = {}
    for lines in runs:
        for name, line in lines.items():
            waited[name] = abs(_area(line.waiting, end) - waited.get(name, 0))
    return sorted(waited, key=lambda name: -waited[name]) if len(waited) > MAX_QUEUES else sorted(waited)


def _rows(
    replays: Mapping[str, quota.Replay], resource: str, end: float
) -> list[tuple[str, dict[str, _Row]]]:
    runs = {label: quota.timelines(replay) for label, replay in replays.items()}
    names = _notable(list(runs.values()), end)
    rows = []
    if len(names) != 1:
        whole = {label: _row(list(lines.values()), resource) for label, lines in runs.items()}
        for label, replay in replays.items():
            groups = (group for cohort in replay.cluster.cohorts.values() for group in cohort.resource_groups)
            for flavor, name, each in each_quota(groups):
                if name == resource and flavor in whole[label].nominal:
                    whole[label].nominal[flavor] += float(each.nominal)
        which = "wait most" if len(runs) == 1 else "change most"
        note = f" (below, the {MAX_QUEUES} of {len(names)} that {which})" if len(names) > MAX_QUEUES else ""
        rows.append((f"All queues{note}", whole))
    for name in names[:MAX_QUEUES]:
        rows.append(
            (
                _short(name),
                {label: _row([lines[name]], resource) for label, lines in runs.items() if name in lines},
            )
        )
    return rows


def _line(axes: Any, steps: quota.Series, scales: tuple[int, int], end: float, **style: Any) -> None:
    times = [time / scales[0] for time in (*steps.times, end)]
    values = [value / scales[1] for value in (*steps.values, steps.values[-1])]
    axes.plot(times, values, drawstyle="steps-post", **style)


def _short(name: str) -> str:
    return printable(name if len(name) <= 34 else f"{name[:20]}...{name[-11:]}")


def _busiest(runs: Iterable[_Row], end: float) -> list[str]:
    """The flavors, by how much of their quota is used."""
    load: dict[str, float] = {}
    for row in runs:
        for flavor, usage in row.usage.items():
            load[flavor] = max(load.get(flavor, 0), _area(usage, end) / (row.nominal[flavor] or 1))
    return sorted(load, key=lambda flavor: -load[flavor])


def _figure(replays: Mapping[str, quota.Replay], unit: Unit) -> Figure:
    end = max(replay.end for replay in replays.values()) * 1.02 or 1
    tick, tick_name = next((each for each in _TIME_UNITS if end >= 3 * each[0]), (1, "seconds"))
    rows = _rows(replays, unit.resource, end)
    busiest = _busiest(rows[0][1].values(), end) or [""]
    flavors = sorted(busiest[:MAX_FLAVORS])
    figure = Figure(figsize=(6.4 + 2.6 * len(flavors), 1.1 + 1.55 * len(rows)), layout="constrained")
    widths = (*[3] * len(flavors), 2)
    grid: Any = figure.subplots(len(rows), len(widths), sharex=True, squeeze=False, width_ratios=widths)
    for (title, runs), (*panels, right) in zip(rows, grid, strict=True):
        for label, row in runs.items():
            style = {"color": _COLOURS[label], "linewidth": 2.2 if label == "before" else 1.2}
            dashes = {"linestyle": (0, (4, 3)), "linewidth": 0.9, "color": _COLOURS[label] if label else "k"}
            _line(right, row.waiting, (tick, 1), end, **style)
            for flavor, axes in zip(flavors, panels, strict=True):
                if flavor in row.usage:
                    _line(
                        axes,
                        row.usage[flavor],
                        (tick, unit.size),
                        end,
                        label=f"in use {label}".strip(),
                        **style,
                    )
                    axes.axhline(
                        row.nominal[flavor] / unit.size, label=f"nominal quota {label}".strip(), **dashes
                    )
                axes.set_title(_short(flavor), loc="right")
        panels[0].set_title(title, loc="left", fontweight="bold")
        for axes in (each for each in panels if not each.lines):
            axes.text(0.5, 0.5, "no quota", ha="center", color="grey", transform=axes.transAxes)
        for axes in (*panels, right):
            top = max(axes.dataLim.y1, 1) * 1.08
            axes.set(xlim=(0, end / tick), ylim=(-0.03 * top, top))
            axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
        right.set_title("jobs waiting", loc="right")
    if len(busiest) > MAX_FLAVORS:
        figure.supxlabel(f"The {MAX_FLAVORS} busiest of {len(busiest)} flavors", fontsize=9)
    for axes in grid[-1]:
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=(1, 2, 5, 10)))
        axes.set_xlabel(tick_name)
    figure.supylabel(printable(unit.label)[:60], fontsize=10)
    figure.legend(*grid[0][0].get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False)
    return figure


def draw(path: str, replays: Mapping[str, quota.Replay], unit: Unit) -> None:
    """Draw one replay, whose label is empty, or `before` and `after`. The user's matplotlibrc has no say."""
    picture = io.BytesIO()
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        _figure(replays, unit).savefig(picture, format=path.rpartition(".")[2].lower(), dpi=100)
    _write_whole(path, picture.getvalue())


def _write_whole(path: str, data: bytes) -> None:
    """Write a file whole, or leave what was there."""
    target = os.path.realpath(path)
    scratch = os.path.join(os.path.dirname(target), f".accelsched-{os.urandom(8).hex()}")
    try:
        with open(scratch, "xb") as stream:
            stream.write(data)
        with contextlib.suppress(FileNotFoundError):
            os.chmod(scratch, os.stat(target).st_mode & 0o777)
        os.replace(scratch, target)
    except OSError as error:
        raise InvalidInputError(
            Fault("unwritable", f"cannot be written: {error.strerror}", source=path)
        ) from None
    finally:
        with contextlib.suppress(OSError):
            os.remove(scratch)
