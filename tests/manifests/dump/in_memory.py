"""A cluster in memory, for `collect` to ask."""

from accelsched.manifests._internal import Resource, collect

ALWAYS = [("v1", "ConfigMap"), ("v1", "Node"), ("v1", "Pod"), ("kueue.x-k8s.io/v1beta2", "Topology")]


class InMemory:
    """`forbidden` kinds cannot be listed in the whole cluster, nor read at all if `hidden`."""

    def __init__(self, objects, forbidden=(), hidden=()):
        self.objects, self.forbidden, self.hidden = objects, {*forbidden, *hidden}, set(hidden)

    def resources(self):
        kinds = {(version, kind): kind in ("ConfigMap", "Pod") for version, kind in ALWAYS}
        kinds |= {
            (each["apiVersion"], each["kind"]): "namespace" in each["metadata"] for each in self.objects
        }
        return [Resource(kind.lower(), version, kind, spaced) for (version, kind), spaced in kinds.items()]

    def _of(self, resource, namespace):
        return [
            each
            for each in self.objects
            if (each["apiVersion"], each["kind"]) == (resource.version, resource.kind)
            and namespace in ("", each["metadata"].get("namespace"))
            and resource.kind not in self.hidden
        ]

    def list(self, resources, namespace="", label=""):
        refused = [each for each in resources if each.kind in (self.hidden if namespace else self.forbidden)]
        found = [item for each in resources if each not in refused for item in self._of(each, namespace)]
        return [each for each in found if not label or label in each["metadata"].get("labels", ())], refused

    def get(self, resource, names, namespace=""):
        return [each for each in self._of(resource, namespace) if each["metadata"]["name"] in names]


def dumped(objects, namespace="default", nodes=False, **access):
    """The items of a dump of these objects."""
    server = InMemory(objects, **access)
    return collect(server, namespace=namespace, now="2026-03-02T08:00:00Z", nodes=nodes)
