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
        (f"partitions {TRAIN}", "", "give --site, --catalog or both"),
        (f"partitions --site examples {TRAIN}", "", "examples: has no slurm.conf"),
        ("partitions --site examples --emit lua", "", "take a --catalog, and no --site"),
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


SITE = "examples/partitions/site"
RECORDED = "tests/conformance/cases/slurm/sites/site-01"


@pytest.mark.parametrize(
    "site",
    [
        RECORDED,
        " ".join(f"{RECORDED}/{path.name}" for path in Path(__file__).parents[3].glob(f"{RECORDED}/*.txt")),
        f"{RECORDED}/slurm.conf "
        + " ".join(f"--site {RECORDED}/sacctmgr-show-{each}.txt" for each in ("qos", "assoc", "user")),
    ],
    ids=["folder", "printed", "repeated"],
)
def test_a_site_is_read_from_a_folder_or_its_files(run, site):
    answer = run(f"partitions -o json --site {site} {TRAIN} -- -pA100 -t60 -c8").json
    assert (answer["verdict"], answer["job"]) == ("runs", None)
    assert answer["allocations"]["A100"]["gpus"] == 2


def test_several_scripts_are_each_answered(run, tmp_path):
    (bad := tmp_path / "bad.sh").write_text("#!/bin/sh\n#SBATCH --time=2h\n")
    line = f"partitions --site {SITE} {SITE}/finetune.sbatch {SITE}/pretrain.sbatch"
    assert run(line).code == 1
    text, data = run(line, bad), run(line, bad, "-o", "json")
    assert (text.code, data.code) == (2, 2)
    assert [each["outcome"] for each in data.json["scripts"]] == ["valid", "invalid", "error"]
    assert f"== {bad}\nerror: line 2: --time" in text.out


def test_only_the_partitions_that_the_job_could_mean_are_shown(run):
    assert "mi50  " not in run(f"{ASK} {TRAIN}").out
    assert "no: has 'mi50' GPUs, not 'a100'" in run(f"{ASK} {TRAIN} --all").out


def test_a_plug_ins_option_can_be_named(run):
    assert "name it as a plug-in option" in run(f"{ASK} -- -G1 --zzz 7").err
    assert run(f"{ASK} --plugin-option zzz= --plugin-option=--yyy -- --zzz 7 --yyy -G1").code == 0


def test_included_files_may_be_a_pattern(run, tmp_path):
    (tmp_path / "slurm.conf").write_text("ClusterName=c\nInclude %c/*.conf\nJobSubmitPlugins=lua")
    (tmp_path / "c").mkdir()
    (tmp_path / "c/a.conf").write_text("NodeName=n")
    (tmp_path / "c/b.conf").write_text("PartitionName=p Nodes=n")
    assert [
        run(f"partitions --site {tmp_path} {more} -- -pp").code for more in ("", "--ignore JobSubmitPlugins")
    ] == [3, 0]


def test_emit_warns_of_a_filter_that_refuses_every_cpu_job(run):
    greene, own = run(f"{ASK} --emit lua"), run(f"partitions --catalog {SITE}/filter.toml --emit lua")
    assert "function slurm_job_submit" in greene.out
    assert ("no cpu_partitions" in greene.err, own.err) == (True, "")


def test_emit_writes_no_filter_from_a_catalog_with_errors(run):
    mistyped = (
        Path(f"{SITE}/filter.toml").read_text().replace('default_route = ["l40s"', 'default_route = ["l40"')
    )
    result = run("partitions --catalog - --emit lua", given=mistyped)
    assert (result.code, result.out) == (1, "")
    assert "'l40' is not a partition" in result.err
