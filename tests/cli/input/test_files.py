import gzip
import io
import json
import sys

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from accelsched._yaml import MAX_DEPTH, dump_yaml, load_yaml
from accelsched.cli.input import files as _files
from accelsched.cli.input.files import load
from accelsched.cli.input.load_json import load_json
from accelsched.errors import InvalidInputError


@pytest.fixture(params=["libyaml", "python"])
def read(request, tmp_path, monkeypatch):
    """Save a file and load it, with each of PyYAML's parsers."""
    if request.param == "python":
        monkeypatch.delattr(yaml, "CBaseLoader", raising=False)
    monkeypatch.chdir(tmp_path)

    def read(content, name="f.yaml"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return [data for data, _, _ in load([name])]

    return read


def refusal(call, *arguments):
    with pytest.raises(InvalidInputError) as caught:
        call(*arguments)
    return caught.value


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1e3", 1000.0),
        ("1.5", 1.5),
        (".5", 0.5),
        ("-2", -2),
        ("1_000", 1000),
        ("0644", 420),
        ("0o17", 15),
        ("08", 8.0),
        ("0x1F", 31),
        ("12:30", "12:30"),
        ("4x4", "4x4"),
        ("1E", "1E"),
        ("500m", "500m"),
        ("=", "="),
        ("2026-03-02T08:00:00Z", "2026-03-02T08:00:00Z"),
        ("2026-13-45", "2026-13-45"),
        ("y", True),
        ("Off", False),
        ("tRue", "tRue"),
        ("~", None),
        ("", None),
        ("'1'", "1"),
        ("!!str 1", "1"),
        ("!!int '1'", 1),
        ("!!python/name:os.system x", "x"),
        pytest.param("9" * 5000, "9" * 5000, id="long"),
    ],
)
def test_scalars_are_read_as_kubernetes_reads_them(read, text, value):
    [document] = read(f"a: {text}\n")
    assert (document["a"], type(document["a"])) == (value, type(value))


def test_keys_become_text(read):
    assert read("1: a\non: b\n'<<': c\n") == [{"1": "a", "true": "b", "<<": "c"}]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", ["# note\r\na: é # note\r\n", '{\r\n\t"a": "é"\r\n}\r\n', "{a: é}"])
def test_files_as_people_save_them(read, text, encoding):
    assert read(text.encode(encoding)) == [{"a": "é"}]


def test_empty_documents_helm_comments_and_joined_files(read):
    text = "---\n# Source: chart/a.yaml\n---\n# Source: chart/b.yaml\na: 1\n---\n\ufeffb: 2\n...\n---\n"
    assert read(text) == [{"a": 1}, {"b": 2}]
    assert [source for _, source, _ in load(["f.yaml"])] == ["f.yaml:5", "f.yaml:7"]
    assert read("# Nothing here.\n") == []


def test_a_blank_file_is_refused_only_where_it_is_named(read):
    assert refusal(read, "\n").code == "empty"
    assert load(["."]) == []


def test_json_values_in_a_row(read):
    assert read('{"a": 1}\n\n{"b": 2}\n', "f.json") == [{"a": 1}, {"b": 2}]
    assert [source for _, source, _ in load(["f.json"])] == ["f.json:1", "f.json:3"]


def test_anchors_and_merge_keys(read):
    [document] = read("a: &a {p: &one 1, q: 1}\nb: &b {q: 2, r: 2}\nc: {s: *one, <<: [*a, *b], p: 3}\n")
    assert document["c"] == {"p": 3, "q": 1, "r": 2, "s": 1}


@pytest.mark.parametrize(
    ("name", "content", "place", "cause"),
    [
        ("f.yaml", "a:\n  <<: hunter2\n", 2, "takes a mapping"),
        ("f.yaml", "a: 1\nb: hunter2: c\n", 2, "not valid YAML"),
        ("f.yaml", "a: 1\nb: 'hunter2\n", 3, "from line 2"),
        ("f.yaml", "a:\n\tb: hunter2\n", 2, "not tabs"),
        ("f.yaml", "a:\xa0hunter2\nb: 1\n", 2, "line 1 has a no-break space"),
        ("f.json", '// hunter2\n{"a": 1}', 1, "not valid JSON"),
        ("f.yaml", "a: *hunter2\n", 1, "anchor"),
        ("f.yaml", "a: &a [*a]\n", 1, "anchor"),
        ("f.yaml", "a: &a 1\n---\nb: *a\n", 3, "anchor"),
        ("f.yaml", "a: {{ .Values.hunter2 }}\n", 1, "template"),
        ("f.yaml", "{{- if .Values.hunter2 }}\na: 1\n", 1, "template"),
        ("f.yaml", "a: é\nb: hunter2\x1b\n", 2, "U+001B"),
        ("f.yaml", b"a: 1\nb: hunter2\xe9\n", 2, "UTF-8"),
        ("f.json", '{\n"a": hunter2}', 2, "not valid JSON"),
        pytest.param("f.json", '{"a": ' + "9" * 5000 + "}", 1, "too long", id="long"),
    ],
)
def test_a_fault_names_its_place_and_cause_but_no_value(read, name, content, place, cause):
    message = str(refusal(read, content, name))
    assert message.startswith(f"{name}:{place}: ")
    assert cause in message
    assert "hunter2" not in message


def test_nesting_is_limited(read):
    assert read("- " * MAX_DEPTH + "a")
    assert refusal(read, "- " * (MAX_DEPTH + 1) + "a").code == "too-deep"
    assert refusal(read, "- " * 200_000).code == "too-deep"
    assert refusal(read, "[" * 200_000, "f.json").code == "too-deep"


@pytest.mark.parametrize("shape", ["[{}]", "{{<<: [{}]}}"])
def test_alias_expansion_is_limited(read, shape):
    levels = (f"a{n + 1}: &a{n + 1} {shape.format(', '.join([f'*a{n}'] * 9))}\n" for n in range(30))
    assert refusal(read, "a0: &a0 {a: b}\n" + "".join(levels)).code == "too-large"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_large_file_reads_as_a_small_one_does(read, monkeypatch, encoding):
    monkeypatch.setattr(_files, "_LARGE", 4)
    assert read('{"a": "é"}'.encode(encoding), "f.json") == [{"a": "é"}]
    assert read(gzip.compress("a: é".encode(encoding)), "f.yaml.gz") == [{"a": "é"}]
    assert str(refusal(read, b"a: 1\nb: \xe9\n")).startswith("f.yaml:2: is not UTF-8")


def test_size_is_limited(read, monkeypatch):
    monkeypatch.setattr(_files, "MAX_BYTES", 4)
    assert read("a: 1") == [{"a": 1}]
    assert refusal(read, "a: 12").code == "too-large"
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"a: 12")))
    assert str(refusal(load, ["-"])).startswith("<stdin>: is larger")


def test_a_folder_gives_each_visible_manifest_once(tmp_path):
    for name in ["b.yml", "a.JSON", "sub/c.yaml", ".git/d.yaml", "._a.yaml", "notes.md"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(json.dumps({"name": name}))
    (tmp_path / "sub" / "loop").symlink_to(tmp_path)
    found = load([str(tmp_path), str(tmp_path / "b.yml")])
    assert [data["name"] for data, _, _ in found] == ["a.JSON", "b.yml", "sub/c.yaml"]


@pytest.mark.parametrize(
    ("name", "fix"),
    [
        ("kustomization.yaml", "kubectl kustomize"),
        ("Kustomization", "kubectl kustomize"),
        ("Chart.yaml", "helm"),
    ],
)
def test_sources_of_a_renderer_ask_for_its_output(tmp_path, name, fix):
    (tmp_path / name).write_text("resources: []\n")
    assert fix in str(refusal(load, [str(tmp_path)]))
    assert fix in str(refusal(load, [str(tmp_path / name)]))


def test_paths_that_give_nothing(tmp_path):
    assert "has no .yaml" in str(refusal(load, [str(tmp_path)]))
    missing = [str(tmp_path / name) for name in "ab"]
    assert [fault.source for fault in refusal(load, missing).faults] == missing


words = st.text("abc: #-\n'é", max_size=6)
data = st.recursive(
    st.none() | st.booleans() | st.integers() | words,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=3),
)


@given(data, st.booleans())
def test_what_is_written_reads_back(value, flow):
    twice = [value, value]
    assert list(load_yaml(yaml.safe_dump(twice, default_flow_style=flow), "f")) == [(1, twice)]
    assert list(load_json(json.dumps(twice), "f")) == [(1, twice)]


pieces = [
    *"{}[]:,\"'\n\t\\?!|%1a\0",
    ": ",
    "- ",
    "&a ",
    "*a",
    "<<: ",
    "---\n",
    '"a":',
    "\\ud800",
    "\\U99999999",
]


@given(st.lists(st.sampled_from(pieces), max_size=20).map("".join), st.sampled_from([load_yaml, load_json]))
def test_any_text_is_read_or_refused_with_its_place(text, loader):
    try:
        places = [f"f:{line}" for line, _ in loader(text, "f")]
    except InvalidInputError as error:
        places = [error.faults[0].source]
    assert all(1 <= int(place.removeprefix("f:")) <= text.count("\n") + 2 for place in places)


@pytest.mark.parametrize(
    ("name", "content", "value", "repeats"),
    [
        ("f.yaml", "a:\n  b: {c: 1}\n  b: {d: 2}\n", {"a": {"b": {"d": 2}}}, [(3, "b", True)]),
        ("f.yaml", "1: a\n'1': a\n", {"1": "a"}, [(2, "1", False)]),
        ("f.yaml", "p: 2\n<<: {p: 1}\n", {"p": 1}, [(1, "p", True)]),
        ("f.yaml", "<<: {p: 1, q: 1}\n<<: {p: 2}\nq: 3\n", {"p": 2, "q": 3}, []),
        (
            "f.json",
            '{"a": "}", "a": "}",\n"b": {"c": 1,\n"\\u0063" : 2}}',
            {"a": "}", "b": {"c": 2}},
            [(3, "c", True), (1, "a", False)],
        ),
    ],
)
def test_the_last_of_a_repeated_key_wins(read, name, content, value, repeats):
    assert read(content, name) == [value]
    assert [each[1:] for each in load([name])[0].repeated_keys] == repeats


def test_half_a_surrogate_pair_is_the_replacement_character(read):
    assert read(r'["\ud800", "\udc00\ud83d\ude00", "\\ud800"]', "f.json") == [
        ["\ufffd", "\ufffd\U0001f600", r"\ud800"]
    ]
    assert yaml.safe_load(dump_yaml(["a\ud800"])) == ["a\ufffd"]


@given(
    st.text("018exXobyYnN_+-.:~<= é\n", max_size=5) | st.sampled_from(["on", "Null", ".inf", "2026-03-02"])
)
def test_written_text_is_text_to_kubectl_and_to_pyyaml(text):
    written = dump_yaml({text: [text]})
    assert next(load_yaml(written, "f"))[1] == yaml.safe_load(written) == {text: [text]}


def test_a_gzip_file_is_unpacked_within_the_limit(read, monkeypatch):
    packed = gzip.compress(b'{"a": 1}' + b" " * 1000)
    assert read(packed, "f.json.gz") == [{"a": 1}]
    for damaged in (packed[:-9], b"{}"):
        assert "not a whole gzip file" in str(refusal(read, damaged, "f.json.gz"))
    monkeypatch.setattr(_files, "MAX_BYTES", 100)
    assert refusal(read, packed, "f.json.gz").code == "too-large"
