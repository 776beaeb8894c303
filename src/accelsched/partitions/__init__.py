"""Which Slurm GPU partitions may take this job?"""

from accelsched.partitions._catalog.catalog import Catalog
from accelsched.partitions._catalog.limits import Limit, Partition
from accelsched.partitions._catalog.lint import lint
from accelsched.partitions._catalog.route import Routing, Rule, eligible, route
from accelsched.partitions._catalog.suggest import Suggestion, suggest
from accelsched.partitions._catalog.toml import read_catalog, write_catalog
from accelsched.partitions._job import Job, Refusal
from accelsched.partitions._sbatch.need import Need
from accelsched.partitions._sbatch.request import Request
from accelsched.partitions._sbatch.script import Note
from accelsched.partitions._sbatch.values import Gpus
from accelsched.partitions._submission import Submission, read_sbatch

__all__ = [
    "Catalog",
    "Gpus",
    "Job",
    "Limit",
    "Need",
    "Note",
    "Partition",
    "Refusal",
    "Request",
    "Routing",
    "Rule",
    "Submission",
    "Suggestion",
    "eligible",
    "lint",
    "read_catalog",
    "read_sbatch",
    "route",
    "suggest",
    "write_catalog",
]
