"""One object as a dump holds it."""

import json
from collections.abc import Mapping
from typing import Any

from accelsched.manifests._documents import Objects
from accelsched.manifests._kinds.registry import JOB_KINDS
from accelsched.manifests._kueue.configuration import embedded_keys
from accelsched.manifests._reading.fields import Reading
from accelsched.manifests._reading.kept import TRIMMED, has_pods, kept_part
from accelsched.manifests._reading.known_kinds import KUEUE_GROUP, group_of
from accelsched.manifests._reading.schema import keys

OF_KUEUE = keys("message finalizers generation observedGeneration")
"""Kept only in Kueue's own objects. Other controllers quote commands and logs in their messages."""

SETTINGS = keys(
    "apiVersion kind namespace manageJobsWithoutQueueName managedJobsNamespaceSelector waitForPodsReady "
    "integrations fairSharing admissionFairSharing resources featureGates"
)
"""The sections of Kueue's Configuration that are kept. Others may hold a credential plug-in's arguments."""


def trimmed(given: Mapping[str, Any]) -> dict[str, Any]:
    """An object that the API server listed, with only the fields that are read."""
    version, kind = given.get("apiVersion", ""), given.get("kind", "")
    is_kueue = group_of(version) == KUEUE_GROUP
    kept: dict[str, Any] = kept_part(given, OF_KUEUE if is_kueue else frozenset())
    if kind.endswith("PriorityClass") and "value" in given:
        kept["value"] = given["value"]
    elif is_kueue and kind == "Workload":
        _drop_quoted_messages(kept.get("status") or {})
    elif is_kueue and "spec" in given:
        kept["spec"] = given["spec"]  # An unknown key here is a feature that the readers must see.
    elif kind == "ConfigMap":
        kept["data"] = {key: _settings(text, key) for key, text in configuration_texts(given).items()}
    elif (version, kind) in JOB_KINDS:
        if kind != "Pod":  # Its changes are judged by kept fields alone, and there are many.
            kept["metadata"].setdefault("annotations", {})[TRIMMED] = "true"
        _drop_other_components(kept.get("spec") or {})
        if any((given.get("status") or {}).values()) and not any(kept["status"].values()):
            kept["status"]["trimmed"] = True  # Any status at all shows that some kinds have started.
    return kept


def _drop_quoted_messages(status: dict[str, Any]) -> None:
    """Kueue copies the last message of a job, and that of each admission check, into the Workload."""
    conditions = status.get("conditions") or ()
    quoting = [each for each in conditions if each.get("type") == "Finished"]
    quoting += (each for each in conditions if each.get("reason") in ("AdmissionCheck", "Deactivated"))
    dropped = [each.pop("message", "") for each in (*quoting, *(status.get("admissionChecks") or ()))]
    for each in conditions if any(dropped) else ():  # An eviction's message is repeated in other conditions.
        if any(text and text in each.get("message", "") for text in dropped):
            del each["message"]


def _drop_other_components(spec: dict[str, Any]) -> None:
    """An AppWrapper may hold objects of any kind. Of one that makes no pods, only the kind is kept."""
    for each in spec.get("components") or ():
        wrapped = each.get("template") or {}
        identity = {key: str(wrapped.get(key, "")) for key in ("apiVersion", "kind")}
        if tuple(identity.values()) not in JOB_KINDS and not has_pods(wrapped):
            each["template"] = identity


def configuration_texts(config_map: Mapping[str, Any]) -> dict[str, str]:
    """The entries of a ConfigMap that hold Kueue's Configuration."""
    opened = Objects([config_map], Reading(), "default").others
    return {key: config_map["data"][key] for each in opened for key in embedded_keys(each)}


def _settings(text: str, name: str) -> str:
    from accelsched._yaml import load_yaml

    documents = (data for _, data in load_yaml(text, name) if isinstance(data, dict))
    return "\n---\n".join(json.dumps({k: v for k, v in data.items() if k in SETTINGS}) for data in documents)
