from pathlib import Path

import pytest

ASK = "partitions --catalog examples/partitions/greene.toml"
TRAIN = "examples/partitions/train.sbatch"


@pytest.mark.parametrize(
    ("words", "code", "outcome"),
    [
        (TRAIN, 1, "invalid"),
        (f"{TRAIN} -- -c 32", 0, "valid"),
        (f"{TRAIN} -A cds -- -c 32", 1, "invalid"),
        ("-- --gpus=1", 0, "valid"),
        ("-- --gpus=1 --mem=0", 3, "unknown"),
        ("--qos cds -- --gpus=1", 1, "invalid"),
        ("--qos cds --group cds_users -- --gpus=1 -o log -q other", 0, "valid"),
    ],
)
def test_text_and_json_agree_with_the_exit_code(run, words, code, outcome):
    text, data = run(f"{ASK} {words}"), run(f"{ASK} -o json {words}")
    assert (text.code, data.code) == (code, code)
    assert text.out.startswith(f"{outcome}: ")
    assert data.json["outcome"] == outcome


def test_json_has_the_numbers(run):
    answer = run(f"{ASK} {TRAIN} -o json").json
    refusal = next(each for each in answer["refusals"] if each["partition"] == "a100_1")
    assert (refusal["code"], refusal["asked"], refusal["allowed"], refusal["gpus"]) == ("cpus", 40, 32, 2)
    assert answer["suggestions"][0]["job"]["cpus"] == 32
    assert answer["notes"][0]["line"] == 10


def test_a_user_is_looked_up_in_the_catalog(run):
    text = (
        Path("examples/partitions/greene.toml").read_text().replace("cds_users = []", 'cds_users = ["ann"]')
    )
    codes = [
        run(f"partitions --catalog - -u {user} -- -G8 -c8 -N1", given=text).code for user in ("ann", "bob")
    ]
    assert codes == [0, 1]


def test_lint(run):
    assert run(f"{ASK} --lint").code == 0
    text = 'format = 1\ngpu_types = []\ndefault_route = ["gone"]\n[partitions]'
    result = run("partitions --catalog - --lint -o json", given=text)
    assert (result.code, [each["code"] for each in result.json["findings"]]) == (1, ["missing-partition"])
    assert "'gone' is not a partition" in run("partitions --catalog - --lint", given=text).out


@pytest.mark.parametrize(
    ("line", "given", "message"),
    [
        (ASK, "", "give either a job"),
        (f"{ASK} --lint {TRAIN}", "", "give either a job"),
        (f"{ASK} nowhere.sh", "", "nowhere.sh: cannot be read"),
        (f"{ASK} -", "\ufeff#!/bin/sh\n", "<stdin>: line 1: sbatch refuses a byte-order mark"),
        (f"{ASK} -", "#!/bin/sh\r\n", "DOS line breaks"),
        (f"{ASK} {TRAIN} -- --time=2h", "", "error: command line: --time: '2h'"),
        (f"{ASK} {TRAIN} --export=TOKEN=hunter2", "", "after '--'"),
        (f"{ASK} --export TOKEN=hunter2", "", "after '--'"),
        ("partitions --catalog - --lint", "format = 2", "<stdin>: format: "),
    ],
)
def test_bad_input(run, line, given, message):
    result = run(line, given=given)
    assert (result.code, result.out) == (2, "")
    assert message in result.err
    assert "hunter2" not in result.err


def test_names_stay_text_and_comments_may_have_any_encoding(run, tmp_path):
    (path := tmp_path / "job.sh").write_bytes(b"#!/bin/sh\n# caf\xe9\n#SBATCH -G1 -p \x1b[2Jx\n")
    result = run(ASK, path)
    assert result.code == 1
    assert "\\x1b[2Jx is not in the catalog" in result.out
    assert "\x1b" not in result.out
