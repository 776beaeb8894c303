"""What goes wrong with kubectl itself. The PATH has only a script of that name, or nothing."""

import os

import pytest

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs a shell")


@pytest.fixture
def install(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))

    def install(script):
        (tmp_path / "kubectl").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "kubectl").chmod(0o755)

    return install


KINDS = """case $1 in api-resources)
echo configmaps cm v1 true ConfigMap; echo workloads kueue.x-k8s.io/v1beta2 true Workload
echo 'error: unable to retrieve the complete list of server APIs: metrics.k8s.io/v1beta1' >&2; exit 1; esac
"""


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (None, "kubectl is not on the PATH"),
        ("exec /bin/sleep 9", "no answer in 0.25 seconds"),
        ("echo 'getting credentials: exec: executable gcloud failed' >&2; exit 1", "log in again"),
        ("echo configmaps cm v1 true ConfigMap", "Kueue is not installed"),
        (KINDS + "echo hello", "did not print JSON"),
        (
            KINDS + "echo '{\"items\": []}'; echo 'Error from server: etcd is down' >&2; exit 1",
            "etcd is down",
        ),
        (KINDS + "echo '{\"items\": []}'; exit 1", "kubectl failed"),
    ],
)
def test_a_failure_is_one_line_and_no_dump(run, install, script, cause):
    if script:
        install(script)
    result = run("dump -n ml --request-timeout 1")
    assert (result.code, result.out, result.err.count("\n")) == (2, "", 1)
    assert cause in result.err


def test_only_reading_verbs_are_run_and_options_stay_single_words(run, install, tmp_path):
    install(f'printf "%s|" "$1" "$2" >> {tmp_path}/log; echo >> {tmp_path}/log; shift\n{KINDS}')
    assert run("dump", "--context", "a b; delete").code == 0
    calls = {tuple(line.split("|")[:2]) for line in (tmp_path / "log").read_text().splitlines()}
    assert calls == {("--context=a b; delete", verb) for verb in ("config", "api-resources", "get")}


@pytest.mark.parametrize("line", ["explain", "status", "lint", "simulate", "explain -f examples --context a"])
def test_without_live_kubectl_is_not_run(run, install, line):
    result = run(line)
    assert result.code == 2
    assert "--live" in result.err
