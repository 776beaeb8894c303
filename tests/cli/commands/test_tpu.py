import pytest

from accelsched import manifests
from tests.manifests.tpu_objects import container, job, jobset, lws, template


def test_a_slice_as_json(run):
    (found,) = run("tpu v5litepod-8 --chips-per-host 4 -o json").json["slices"]
    assert (found["name"], found["hosts"], found["host_bounds"]) == ("v5e-2x4", 2, [1, 2, 1])
    assert "not in GKE" in run("tpu v2-8").out


def test_listing_and_searching(run):
    assert len(run("tpu v6e -o json").json["slices"]) == 9 == run("tpu v6e").out.count("\n") - 1
    assert run("tpu v5p --chips 65").out.startswith("v5p-4x4x8\n")
    assert run("tpu v6e --hbm 1Pi")[:2] == (
        1,
        "No slice is that large: v6e-16x16 has 256 chips and 8192 GiB of HBM.\n",
    )


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("tpu", "either"),
        ("tpu v4-8 -f -", "either"),
        ("tpu v4 --chips-per-host 4 --chips 4", "only one"),
        ("tpu v4 --hbm 800", "give a unit"),
        ("tpu v4-9", "nearest: v4-8"),
        ("tpu -f - --max-pods -1", "count"),
        ("tpu -f examples/jobs", "nothing to check"),
    ],
)
def test_bad_input(run, line, cause):
    result = run(line)
    assert (result.code, result.out) == (2, "")
    assert cause in result.err


def test_exit_codes(run):
    unknown = job(template(nodeSelector=None), name="b")
    inputs = ([lws(replicas=2)], [job(pods=3), unknown], [job(pods="4")], [job(), unknown])
    assert [run("tpu -f -", given=each).code for each in inputs] == [0, 1, 2, 3]


def test_json_holds_every_workers_variables(run):
    document = jobset(template(container(2), container(2, "b", TPU_NAME="own")), replicas=2)
    (shown,) = run("tpu -f - -o json", given=[document]).json["jobs"]
    (report,) = manifests.check_tpus(document)
    assert {
        (each["pod"], each["container"]): part["shared_env"] | each["env"]
        for part in shown["environments"]
        for each in part["workers"]
    } == {(pod.name, name): env for pod in report.pods() for name, env in pod.env.items()}
    assert set(shown["findings"][0]) >= {"code", "severity", "path", "message", "fix"}
    assert not shown["more_pods"]


@pytest.mark.parametrize("output", ["text", "json"])
def test_output_is_linear_in_the_hosts_and_bounded_in_the_replicas(run, output):
    largest = lws(template(topology="16x24x24", accelerator="tpu7x"), size=2304, replicas=900_000)
    out = run(f"tpu -f - --max-pods 2304 -o {output}", given=[largest]).out
    assert "a-0-2303" in out
    assert len(out) < 2304 * 150
    assert "--max-pods" in out or '"more_pods": true' in out


@pytest.mark.parametrize("output", ["text", "json"])
def test_names_stay_text_and_values_stay_secret(run, output):
    pod = template(container(name="a\x1b[2J", TOKEN="hunter2", TPU_PROCESS_PORT="hunter2"))
    out = run(f"tpu -f - --env -o {output}", given=[lws(pod)]).out
    assert "a-0.a:$(TPU_PROCESS_PORT)" in out
    assert "hunter2" not in out
    assert "\x1b" not in out


def test_what_is_emitted_passes_the_check_and_variables_come_on_request(run):
    written = run("tpu v5p --hbm 2Ti --emit jobset --emit kueue --slices 2 --name 08y --queue y").err
    assert "error: --name: '08y'" in written
    written = run("tpu v5p --hbm 2Ti --emit jobset --emit kueue --slices 2 --queue y").out
    assert run("explain -f - -o json", given=written).outcomes == {"default/tpu-job": "admit"}
    assert run("tpu -f -", given=written).out.splitlines() == [
        "JobSet default/tpu-job: ok",
        "  2 slices of v5p-2x4x4: 8 hosts of 4 chips each",
    ]
    assert "TPU_WORKER_ID=7" in run("tpu -f - --env", given=written).out


def test_a_search_with_no_generation_compares_them(run):
    found = {each["generation"]: each["chips"] for each in run("tpu --hbm 800Gi -o json").json["slices"]}
    assert (found["v5e"], found["v6e"], found["tpu7x"]) == (64, 32, 8)
    assert run("tpu --hbm 9Pi").code == 1
    assert "give a unit" in run("tpu --hbm 800").err


def test_a_file_in_place_of_a_slice_is_told_to_use_f(run):
    assert "-f examples/tpu/serve.yaml" in run("tpu examples/tpu/serve.yaml").err
