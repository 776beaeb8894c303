"""Which fields Kueue's webhooks refuse."""

from accelsched import manifests
from accelsched.errors import InvalidInputError


def validation(input):
    try:
        manifests.read_cluster([input["object"]])
    except InvalidInputError as error:
        fields = {(fault.path, fault.code.title().replace("-", "")) for fault in error.faults}
        ordered = sorted(fields, key=" ".join)
        return {"error": "invalid", "fields": [{"path": path, "type": kind} for path, kind in ordered]}
    return {"accepted": True}
