"""Jobs by the names that people type."""

from collections.abc import Iterable

from accelsched._frozen import texts
from accelsched.manifests import FoundJob, Inventory
from accelsched.manifests._internal import choose


def select(inventory: Inventory, names: Iterable[str]) -> list[FoundJob]:
    """The named jobs, each once and in the order asked; with no names, all that have not started."""
    wanted = texts(names)
    if not wanted:
        return [job for job in inventory.jobs if job.state not in ("running", "finished")]
    named = ((key, job) for job in inventory.jobs for key in (job.key, *job.aliases))
    return choose(named, wanted, inventory.namespace)
