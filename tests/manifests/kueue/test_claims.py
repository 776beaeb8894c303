import pytest

from accelsched import advice, manifests, quota
from accelsched.errors import InvalidInputError
from tests.manifests import objects as o

CHANNELS = "compute-domain-default-channel.nvidia.com"
DOMAIN = o.manifest(
    "ComputeDomain",
    "rack",
    {"numNodes": 0, "channel": {"resourceClaimTemplate": {"name": "t"}, "allocationMode": "All"}},
    version="resource.nvidia.com/v1beta1",
)
JOB = o.job("j", pod={"resourceClaims": [{"name": "c", "resourceClaimTemplateName": "t"}]})


def mapped(*classes, **settings):
    """Devices are charged as `cpu`, which is all that the queue covers."""
    mappings = [{"name": "cpu", "deviceClassNames": list(classes)}] if classes else []
    return o.configuration(resources={"deviceClassMappings": mappings}, **settings)


def template(version="v1", **request):
    request = {"deviceClassName": "gpu", **request}
    requests = [{"name": "r", **({"exactly": request} if version != "v1beta1" else request)}]
    spec = {"spec": {"devices": {"requests": requests}}}
    return o.manifest("ResourceClaimTemplate", "t", spec, version=f"resource.k8s.io/{version}")


def decision(*objects, job=JOB, **options):
    return advice.explain(manifests.read([*o.queues(), *objects, job], **options))[-1].decision


@pytest.mark.parametrize(
    ("given", "charged"), [(DOMAIN, 2), (template(count=3), 4), (template("v1beta1", count=2), 3)]
)
def test_claims_are_charged_by_count(given, charged):
    assert decision(mapped(CHANNELS, "gpu"), given).assignment.groups[0].usage["cpu"].units == charged


def test_a_class_with_no_mapping_is_never_queued():
    found = decision(mapped(), DOMAIN)
    assert (type(found), found.cause) == (quota.Never, "UnusableClaims")
    assert CHANNELS in str(found.reasons[0])
    assert "deviceClassMappings" in str(found.reasons[0])


@pytest.mark.parametrize(
    ("given", "kind"), [(DOMAIN, "device-class-unmapped"), (mapped("gpu"), "claim-template-missing")]
)
def test_what_is_absent_makes_the_answer_unknown_unless_the_input_is_complete(given, kind):
    found = decision(given)
    assert (type(found), found.otherwise.reasons[0].kind) == (quota.Unknown, kind)
    assert decision(given, complete=True) == found.otherwise
    for complete, severity in (False, "warning"), (True, "error"):
        findings = advice.lint([*o.queues(), given, JOB], complete=complete).findings
        assert [each.severity for each in findings if each.code == "never-admitted"] == [severity]


@pytest.mark.parametrize(("count", "verdict"), [(1, quota.Unknown), (9, quota.Never)])
def test_a_selector_leaves_never_standing(count, verdict):
    selecting = template(count=count, selectors=[{"cel": {"expression": "true"}}])
    assert isinstance(decision(mapped("gpu"), selecting), verdict)


def test_a_mapped_class_that_is_absent_may_back_an_extended_resource():
    resources = {"requests": {"x.io/gpu": 1}, "limits": {"x.io/gpu": 1}}
    job = o.job("j", pod={"containers": [{"name": "c", "image": "i", "resources": resources}]})
    backing = o.manifest(
        "DeviceClass", "gpu", {"extendedResourceName": "x.io/gpu"}, version="resource.k8s.io/v1"
    )
    assert isinstance(decision(mapped("gpu"), job=job), quota.Unknown)
    assert isinstance(decision(mapped("gpu"), backing, job=job), quota.Admit)
    assert isinstance(decision(mapped(CHANNELS), job=job), quota.Never)


@pytest.mark.parametrize(("rejects", "verdict"), [(True, quota.Never), (False, quota.Admit)])
def test_with_the_gate_off_claims_are_rejected_or_ignored(rejects, verdict):
    gates = {"KueueDRAIntegration": False, "KueueDRARejectWorkloadsWhenDRADisabled": rejects}
    assert isinstance(decision(mapped("gpu", featureGates=gates), template(count=99)), verdict)


@pytest.mark.parametrize(
    ("given", "path"),
    [
        (mapped("gpu", "gpu"), "resources.deviceClassMappings[0].deviceClassNames[1]"),
        (template(count=-1), "spec.spec.devices.requests[0].exactly.count"),
        (template(cuont=2), "spec.spec.devices.requests[0].exactly.cuont"),
        (
            o.configuration(admissionFairSharing={"usageHalfLifeTime": "7d"}),
            "admissionFairSharing.usageHalfLifeTime",
        ),
        (
            o.configuration(admissionFairSharing={"resourceWeights": {"cpu": "1"}}),
            "admissionFairSharing.resourceWeights[cpu]",
        ),
    ],
)
def test_bad_input_is_named(given, path):
    with pytest.raises(InvalidInputError) as raised:
        manifests.read([given])
    assert [each.path for each in raised.value.faults] == [path]
