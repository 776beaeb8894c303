"""JobSet."""

from accelsched.manifests._kinds.batch import COMPLETION_INDEX, pods_at_once
from accelsched.manifests._kinds.layout import Layout, Role, read_count, required_child
from accelsched.manifests._reading.fields import Fields
from accelsched.manifests._reading.schema import TEMPLATE, keys


def jobset_layout(jobset: Fields) -> Layout:
    """One role for each replicated job."""
    spec = required_child(jobset, "spec").spelt(
        keys("replicatedJobs startupPolicy suspend managedBy"), ("replicas",)
    )
    spec.require("replicatedJobs")
    return Layout(tuple(map(_role, spec.children("replicatedJobs"))))


def _role(replicated: Fields) -> Role:
    replicated.spelt(keys("name replicas template dependsOn"))
    replicas = read_count(replicated.require("name"), "replicas")
    spec = required_child(required_child(replicated, "template").spelt(TEMPLATE, ("replicas",)), "spec")
    return Role(
        replicated.text("name", "").lower(),
        replicas * pods_at_once(spec),
        required_child(spec, "template"),
        index_label=COMPLETION_INDEX,
        sub_groups=("jobset.sigs.k8s.io/job-index", replicas),
    )
