"""The handler of a mutating webhook that tells a LeaderWorkerSet's TPU pods about each other."""

import base64
import json
from collections.abc import Iterator, Mapping
from typing import Any

from accelsched import manifests
from accelsched.errors import InvalidInputError


def mutate(review: Mapping[str, Any]) -> dict[str, Any]:
    """Answer an AdmissionReview. Register it for the creation of Pods."""
    request = review["request"]
    response: dict[str, Any] = {"uid": request["uid"], "allowed": True}
    try:
        # A Pod's variables cannot change once it exists.
        patch = list(_operations(request["object"])) if request["operation"] == "CREATE" else []
    except InvalidInputError as error:
        response |= {"allowed": False, "status": {"code": 400, "message": str(error)}}
    else:
        if patch:
            encoded = base64.b64encode(json.dumps(patch).encode()).decode()
            response |= {"patchType": "JSONPatch", "patch": encoded}
    return {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}


def _operations(pod: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Only appends, so the patch repeats none of the pod's own values, which may be secrets."""
    gains = manifests.tpu_env(pod)
    for field in ("initContainers", "containers"):
        for index, container in enumerate(pod["spec"].get(field) or ()):
            path, variables = f"/spec/{field}/{index}/env", gains.get(container["name"], {})
            if variables and not container.get("env"):
                yield {"op": "add", "path": path, "value": []}
            for name, value in variables.items():
                yield {"op": "add", "path": f"{path}/-", "value": {"name": name, "value": value}}
