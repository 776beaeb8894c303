"""Which Slurm GPU partitions may take this job?"""

from accelsched.partitions._catalog import Catalog, Limit, Partition
from accelsched.partitions._job import Job
from accelsched.partitions._lint import lint
from accelsched.partitions._need import Need
from accelsched.partitions._refusal import Refusal
from accelsched.partitions._request import Request
from accelsched.partitions._route import Routing, Rule, eligible, route
from accelsched.partitions._sbatch import read_sbatch
from accelsched.partitions._script import Note
from accelsched.partitions._submission import Submission
from accelsched.partitions._suggest import Suggestion, suggest
from accelsched.partitions._toml import read_catalog
from accelsched.partitions._toml_writer import write_catalog
from accelsched.partitions._values import Gpus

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
