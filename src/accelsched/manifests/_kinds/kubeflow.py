"""Kubeflow's PyTorchJob and MPIJob."""

from accelsched.manifests._kinds.layout import Layout, Role, read_count, required_child
from accelsched.manifests._reading.fields import Fields
from accelsched.manifests._reading.schema import keys


def pytorch_layout(job: Fields) -> Layout:
    """The master and the workers, those that are present."""
    return _layout(job, "pytorchReplicaSpecs", ("Master", "Worker"), checks_groups=False)


def mpi_layout(job: Fields) -> Layout:
    """The launcher and the workers, those that are present."""
    return _layout(job, "mpiReplicaSpecs", ("Launcher", "Worker"), checks_groups=True)


def _layout(job: Fields, key: str, names: tuple[str, ...], *, checks_groups: bool) -> Layout:
    spec = required_child(job, "spec")
    spec.spelt(keys(f"{key} runPolicy launcherCreationPolicy"), ("replicas", "schedulingPolicy"))
    replica_specs = required_child(spec, key).only(frozenset(names))
    roles = tuple(
        Role(
            name.lower(),
            read_count(replica.spelt(keys("replicas template")), "replicas"),
            required_child(replica, "template"),
            index_label="training.kubeflow.org/replica-index",
        )
        for name in names
        if (replica := replica_specs.child(name))
    )
    policy = spec.child("runPolicy").spelt(keys("schedulingPolicy suspend"), ("priorityClass",))
    priority_class = policy.child("schedulingPolicy").spelt(keys("priorityClass")).text("priorityClass", "")
    return Layout(roles, priority_class=priority_class, checks_groups=checks_groups)
