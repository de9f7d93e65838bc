"""However a file was saved it gives the clean file's answer, or an error that names the cause."""

import codecs
import json
import subprocess
import sys

import msgspec
import pytest
import yaml

from schedbus.model.errors import InputError
from schedbus.workloads import read_workload
from schedbus.workloads.documents import MAX_BYTES, MAX_DEPTH, read_documents
from tests.unit.workloads.samples import DEPLOYMENT, SERVICE, read

OBJECT = yaml.safe_load(DEPLOYMENT)
JSON = json.dumps(OBJECT, indent="\t")
OTHER = yaml.safe_load(SERVICE)
BARE = {key: OBJECT[key] for key in ("metadata", "spec")}
ANCHORED = """\
x-small: &small {cpu: "0.5", memory: 64Gi}
x-app: &app {app: web}
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  replicas: 16
  template:
    metadata: {labels: *app}
    spec:
      nodeSelector: {pool: general}
      containers:
        - name: main
          resources:
            requests: {memory: 1Gi, <<: *small}
            limits: {nvidia.com/gpu: 1}
"""
SAVED = {
    "JSON with tabs": JSON,
    "JSON values in a row": json.dumps(OTHER) + "\n" + JSON,
    "JSON values on one line": f"{json.dumps(OTHER)} {json.dumps([OTHER])}{json.dumps(OBJECT)}",
    "JSON whose strings look like values": json.dumps(OBJECT | {"a": '} {"b', "c": ["}{", "]["]}),
    "JSON with an emoji": json.dumps(OBJECT | {"note": "\U0001f680", "nested": r"\ud83d"}),
    "JSON with raw control codes": json.dumps(OBJECT | {"a": "\x7f\x85\x9c"}, ensure_ascii=False),
    "JSON from an indented heredoc": f"\t{JSON}\n\t\n",
    "JSON among jq's nulls": f"{json.dumps(OTHER)}\nnull\n{JSON}\nnull\n",
    "JSON with YAML's merge key": json.dumps(OBJECT | {"a": {"<<": "text"}}),
    "JSON with a last comma": JSON[:-2] + ",}",
    "JSON lines in a ConfigMap": f'{DEPLOYMENT}---\ndata: |\n  {{"a": 1}}\n  {{"b": 2}}\n',
    "JSON between dashes": json.dumps(OTHER) + "\n---\n" + json.dumps(OBJECT),
    "a JSON array": json.dumps([OTHER, OBJECT]),
    "flow style": yaml.safe_dump(OBJECT, default_flow_style=True),
    "helm template": f"---\n# Source: a\n{SERVICE}---\n# Source: b\n---\n\n---\n{DEPLOYMENT}---\n",
    "notes after the objects": f"{DEPLOYMENT}---\nThank you for installing.\n",
    "a List": yaml.safe_dump({"apiVersion": "v1", "kind": "List", "items": [OTHER, OBJECT]}),
    "the API's own list": json.dumps(
        {"apiVersion": "apps/v1", "kind": "DeploymentList", "items": [BARE]}
    ),
    "anchors and a merge": ANCHORED,
    "a BOM": codecs.BOM_UTF8 + DEPLOYMENT.encode(),
    "a BOM before JSON": codecs.BOM_UTF8 + JSON.encode(),
    "joined files with a BOM each": f"\ufeff{SERVICE}\ufeff---\n{DEPLOYMENT}",
    "CRLF": DEPLOYMENT.replace("\n", "\r\n"),
    "PowerShell's UTF-16": DEPLOYMENT.replace("\n", "\r\n").encode("utf-16"),
    "big-endian UTF-16": codecs.BOM_UTF16_BE + JSON.encode("utf-16-be"),
    "UTF-16 without a BOM": DEPLOYMENT.encode("utf-16-le"),
    "a Latin-1 comment": f"# Café\n{DEPLOYMENT}".encode("latin-1"),
    "numbers for quantities": DEPLOYMENT.replace('"', ""),
    "values left empty": DEPLOYMENT + "      tolerations:\n      affinity: null\n",
    "a repeated key": DEPLOYMENT.replace("  replicas: 16", "  replicas: 1\n  replicas: 16"),
    "scalars that PyYAML refuses": f"{DEPLOYMENT}---\nenum: [=, 2024-13-45, !Ref x]\n",
    "a broken workload of another kind": f"{DEPLOYMENT}---\nkind: Thing\nspec: [template]\n",
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_each_form_reads_as_the_clean_file(content):
    assert read(content) == read(DEPLOYMENT)


def test_only_scheduling_facts_are_kept():
    [component] = read(DEPLOYMENT).components
    resources = {"requests": {"cpu": "0.5", "memory": "1Gi"}, "limits": {"nvidia.com/gpu": "1"}}
    assert json.loads(msgspec.json.encode(component)) == {
        "name": "deployment/web",
        "namespace": "shop",
        "replicas": 16,
        "admitted": False,
        "template": {
            "metadata": {"labels": {"app": "web"}},
            "spec": {
                "containers": [{"name": "main", "resources": resources}],
                "nodeSelector": {"pool": "general"},
            },
        },
    }


def test_unquoted_scalars_mean_what_they_mean_to_kubectl():
    text = b"- [010, 0x10, 1_000, 1e3, .5, 1:30, 1.2.3, on, No, ~, '1', !!str 2, {on: 1, 80: 2}]"
    values = [8, 16, 1000, 1000.0, 0.5, "1:30", "1.2.3", True, False, None, "1", "2"]
    assert read_documents(text) == [[[*values, {"on": 1, "80": 2}]]]


def laughs(levels):
    lines = [f"l{i}: &l{i} [{', '.join([f'*l{i - 1}'] * 9)}]" for i in range(1, levels)]
    return "\n".join(["l0: &l0 ha", *lines])


REFUSED = {
    "empty": ("", "no Pod or workload with a pod template: found no Kubernetes object"),
    "no workload": (SERVICE, "no Pod or workload with a pod template: found only Service"),
    "binary": (b"\x1f\x8b\x08\x08abc\x00\x00", "line 1: not valid YAML or JSON: .* characters"),
    "a control character": ("a: 1\nb: \x1b[0m", "line 2: not valid YAML or JSON: .* characters"),
    "cut JSON": (JSON[:60], "line 4: not valid YAML or JSON"),
    "tabs": ("spec:\n\tcontainers: []", "line 2: not valid YAML or JSON: .*indent with spaces"),
    "a no-break space": (DEPLOYMENT.replace(": ", ":\xa0", 1), "line 2: .*no-break space"),
    "a code fence": (f"```yaml\n{DEPLOYMENT}```", "line 1: .*remove the Markdown fence"),
    "a missing ---": (DEPLOYMENT + SERVICE, "line 28: a second `kind`"),
    "an unrendered chart": ("replicas: {{ .Values.n }}", "line 1: .*Pipe `helm template`"),
    "an alias of itself": ("a: &a [*a]", r"line 1: the alias \*a has no complete anchor"),
    "a merge of text": ("<<: text", "line 1: `<<` takes a mapping"),
    "many aliases": (laughs(30), "line 8: aliases expand to more than 8 MiB"),
    "long aliases": (f"a: &a {'x' * 2**20}\nb: [{'*a,' * 9}]", "line 2: aliases expand"),
    "deep YAML": ("a: " + "[" * 100_000, "line 1: .*nest"),
    "deep JSON": ("[" * 100_000, "line 1: .*nest"),
    "deep by aliases": (
        "\n".join(["l0: &l0 x", *(f"l{i}: &l{i} [*l{i - 1}]" for i in range(1, 200))]),
        "line 101: nested more than 100 levels deep",
    ),
}


@pytest.mark.parametrize(("content", "message"), REFUSED.values(), ids=REFUSED)
def test_a_file_that_cannot_be_read_says_why(content, message):
    with pytest.raises(InputError, match=f"^manifest: {message}"):
        read(content)


def test_a_path_bytes_and_a_dict_read_alike(tmp_path):
    (path := tmp_path / "web.yaml").write_text(DEPLOYMENT)
    sources = (path, str(path), tmp_path, DEPLOYMENT.encode(), OBJECT)
    assert [read_workload(each).query() for each in sources] == [read(DEPLOYMENT).query()] * 5


def test_a_source_that_cannot_be_read_is_named(tmp_path):
    for source, message in [
        (tmp_path / "gone.yaml", "gone.yaml: No such file or directory"),
        (tmp_path, "the folder has no .yaml, .yml or .json file"),
        ("", "'' is not a path"),
        (DEPLOYMENT, "give a manifest's own text as bytes"),
        ({(1, 2): 3}, "manifest: cannot be written as JSON"),
    ]:
        with pytest.raises(InputError, match=message):
            read_workload(source)


IN_1_GB = """
import resource, sys
from schedbus import InputError, read_workload
resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))
try:
    read_workload(sys.argv[1])
except InputError as error:
    print(error)
"""


def refusal_in_1_gb(path):
    command = [sys.executable, "-c", IN_1_GB, path]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_a_huge_file_is_not_read_to_its_end(tmp_path):
    with (path := tmp_path / "huge.yaml").open("wb") as file:
        file.truncate(64 * MAX_BYTES)
    assert "larger than 32 MiB" in refusal_in_1_gb(path)


@pytest.mark.parametrize(
    ("start", "unit", "message"),
    [
        (b"", b"{}", "line 1: not valid YAML or JSON"),
        pytest.param(b"", b"{}\n", "more than 2,000,000 values", marks=pytest.mark.long),
        pytest.param(b"[", b"{},", "more than 2,000,000 values", marks=pytest.mark.long),
        pytest.param(b"[", b"[{a: [{b: cc}]}],", "2,000,000 values", marks=pytest.mark.long),
    ],
)
def test_32_mib_of_tiny_values_is_refused_within_1_gb(start, unit, message, tmp_path):
    (path := tmp_path / "tiny.json").write_bytes(start + unit * (MAX_BYTES // len(unit) - 1))
    assert message in refusal_in_1_gb(path)


def test_values_and_anchors_are_counted_and_keys_are_not(monkeypatch):
    monkeypatch.setattr("schedbus.workloads.documents.MAX_VALUES", 4)
    assert read_documents(b"{a: 1, b: 2, c: 3}")
    for text in (b"[1, 2, 3, 4]", b"[&a 1, 2]", b"{}\n" * 5):
        with pytest.raises(InputError, match="more than 4 values"):
            read_documents(text)


@pytest.mark.parametrize("start", [b"", b"--- "], ids=["JSON", "YAML"])
def test_the_nesting_limit_is_exact(start):
    assert read_documents(start + b"[" * MAX_DEPTH + b"]" * MAX_DEPTH)
    with pytest.raises(InputError, match="nested"):
        read_documents(start + b"[" * (MAX_DEPTH + 1) + b"]" * (MAX_DEPTH + 1))


def test_a_syntax_error_does_not_quote_the_file():
    with pytest.raises(InputError, match="line 2") as raised:
        read("kind: Secret\npassword: hunter2: x")
    assert "hunter2" not in str(raised.value)
