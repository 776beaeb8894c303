import pytest

TASK = "task -f examples/flyte -p speech -d"


def test_the_override_of_the_domain_decides_whether_it_registers(run):
    answer = run(f"{TASK} production --requests mem=64Gi,gpu=4 --limits gpu=4 -o json")
    assert (answer.code, answer.json["requests"]) == (
        0,
        {"cpu": "4", "memory": "64Gi", "nvidia.com/gpu": "4"},
    )
    answer = run(f"{TASK} development --requests mem=64Gi -o json")
    assert (answer.code, [each["code"] for each in answer.json["refusals"]]) == (
        1,
        ["request-above-platform"],
    )


@pytest.mark.parametrize(
    ("amounts", "message"),
    [
        ("cpu", "such as cpu=2"),
        ("cpu=1,cpu=2", "--requests: 'cpu' is given more than once"),
        ("ephemeral-storage=1Gi --requests ephemeral_storage=2Gi", "more than once"),
        ("gpus=1", "did you mean 'gpu'"),
        ("mem=4GB", "4Gi"),
    ],
)
def test_bad_amounts_are_refused(run, amounts, message):
    answer = run(f"{TASK} production --requests {amounts}")
    assert answer.code == 2
    assert message in answer.err
