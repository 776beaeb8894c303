"""Jobs by the names that people type."""

from collections import defaultdict
from collections.abc import Iterable

from accelsched._checks import shown, suggestion
from accelsched._frozen import texts
from accelsched.errors import Fault, refuse
from accelsched.manifests import FoundJob, Inventory


def select(inventory: Inventory, names: Iterable[str]) -> list[FoundJob]:
    """The named jobs, each once and in the order asked; with no names, all that have not started."""
    wanted = texts(names)
    if not wanted:
        return [job for job in inventory.jobs if job.state not in ("running", "finished")]
    by_key: defaultdict[str, list[FoundJob]] = defaultdict(list)
    for job in inventory.jobs:
        for key in (job.key, *job.aliases):
            by_key[key].append(job)
    chosen: dict[int, FoundJob] = {}
    faults = []
    for name in wanted:
        keys = [key for key in (name, f"{inventory.namespace}/{name}") if key in by_key]
        keys = keys[:1] or sorted(key for key in by_key if key.partition("/")[2] == name)
        if len(keys) == 1:
            chosen |= {id(job): job for job in by_key[keys[0]]}
        elif keys:
            faults.append(
                Fault("ambiguous", f"{shown(name)} could be {' or '.join(keys[:5])}; give the namespace")
            )
        else:
            known = by_key if "/" in name else (key.partition("/")[2] for key in by_key)
            faults.append(
                Fault("not-found", f"there is no job or Workload {shown(name)}{suggestion(name, known)}")
            )
    refuse(faults)
    return list(chosen.values())
