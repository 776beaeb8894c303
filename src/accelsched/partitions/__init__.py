"""Which Slurm partitions may take this job, and what would it get there?"""

from typing import TYPE_CHECKING

from accelsched._lazy import on_demand
from accelsched.partitions._answer import Allocation, Refusal, Routing, Suggestion
from accelsched.partitions._catalog.catalog import Catalog
from accelsched.partitions._catalog.limits import Limit, Partition
from accelsched.partitions._catalog.lint import lint
from accelsched.partitions._catalog.route import Rule, eligible, route
from accelsched.partitions._catalog.suggest import suggest
from accelsched.partitions._catalog.toml import read_catalog, write_catalog
from accelsched.partitions._job import Job
from accelsched.partitions._judge import judge
from accelsched.partitions._sbatch.need import Need
from accelsched.partitions._sbatch.request import Request
from accelsched.partitions._sbatch.script import Note
from accelsched.partitions._sbatch.values import Gpus
from accelsched.partitions._submission import Submission, read_sbatch

if TYPE_CHECKING:
    from accelsched.partitions._catalog.lua import write_lua
    from accelsched.partitions._site.read import read_site
    from accelsched.partitions._site.site import Site
    from accelsched.partitions._site.values import Association, Nodes, Qos, SitePartition
    from accelsched.partitions._suggest import suggest_options
else:
    __getattr__, __dir__ = on_demand(__name__, "_suggest", "_catalog.lua", "_site.site", "_site.read")

__all__ = [
    "Allocation",
    "Association",
    "Catalog",
    "Gpus",
    "Job",
    "Limit",
    "Need",
    "Nodes",
    "Note",
    "Partition",
    "Qos",
    "Refusal",
    "Request",
    "Routing",
    "Rule",
    "Site",
    "SitePartition",
    "Submission",
    "Suggestion",
    "eligible",
    "judge",
    "lint",
    "read_catalog",
    "read_sbatch",
    "read_site",
    "route",
    "suggest",
    "suggest_options",
    "write_catalog",
    "write_lua",
]
