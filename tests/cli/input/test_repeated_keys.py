FLAVOR = (
    "apiVersion: kueue.x-k8s.io/v1beta2\nkind: ResourceFlavor\nmetadata: {name: %s}\nmetadata: {name: b}\n"
)


def test_lint_reports_only_values_that_differ(run):
    [finding] = run("lint -f - -o json", given=FLAVOR % "a").json["findings"]
    assert (finding["code"], finding["object"], finding["file"]) == (
        "repeated-key",
        "ResourceFlavor/b",
        "<stdin>:4",
    )
    same = run("lint -f - -o json", given=FLAVOR % "b").json
    assert same["findings"] == []
    assert any("'metadata' at <stdin>:4" in each for each in same["assumptions"])


def test_a_command_with_no_assumptions_says_it_on_standard_error(run):
    result = run("gang --for volcano -f examples/jobs/pretrain.yaml -f -", given=FLAVOR % "a")
    assert result.code == 0
    assert "'metadata' at <stdin>:4" in result.err
