"""Whatever is changed, checking only what it reaches gives the result of checking everything."""

import os
import random
import shutil

import pytest

from pinledger.history import incremental, replay_state
from pinledger.history.changed_files import changed_by, changed_since

COMPOSE = """\
services:
  {name}:
    image: vllm/vllm-openai:v0.10.0
    env_file: [../shared.env]
    ports: ["{port}:8000"]
    command: --model org/m --max-model-len ${{WINDOW:-8192}} --max-num-seqs 4 --max-num-batched-tokens 16384
"""
LEDGER = """\
version: 1
sources:
  llm: {{file: compose.yaml, server: {name}}}
  shared: {{file: ../{shared}, schema: shared.json}}
rules: [{{use: site, with: {{window: llm.window}}}}]
guards:
  window-within-budget: llm.window <= shared.BUDGET
"""
MODULE = """\
from pinledger.api import Expression, RuleParameters


class Parameters(RuleParameters):
    window: Expression


def build(ledger, given):
    ledger.guard("window-within-site", given.window <= 16384)
"""
POD = """\
apiVersion: apps/v1
kind: Deployment
metadata: {{name: {name}}}
spec:
  template:
    metadata: {{labels: {{app: {name}}}}}
    spec:
      nodeSelector: {{cloud.google.com/gke-accelerator: nvidia-l4}}
      containers:
        - name: main
          image: vllm/vllm-openai:v0.22.0
          args: [org/m, "--max-model-len={window}"]
          envFrom: [{{configMapRef: {{name: settings}}}}]
          resources: {{limits: {{nvidia.com/gpu: 1}}}}
"""
SERVICE = """\
apiVersion: v1
kind: Service
metadata: {{name: {name}}}
spec: {{selector: {{app: {app}}}, ports: [{{port: 80, targetPort: 8000}}]}}
"""
FLUX = """\
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {{name: {name}}}
spec: {{path: ./flux/{name}, postBuild: {{substituteFrom: [{{kind: ConfigMap, name: settings}}]}}}}
"""
TASKS = """\
- community.docker.docker_container:
    name: NAME
    image: vllm/vllm-openai:v0.22.0
    command: org/m --max-model-len {{ window }}
"""
GATEWAY = """\
model_list:
  - model_name: chat
    litellm_params: {model: hosted_vllm/org/m, api_base: "http://localhost:8001/v1"}
    model_info: {max_input_tokens: 8192}
  - model_name: pod
    litellm_params: {model: hosted_vllm/org/m, api_base: "http://front/v1"}
    model_info: {max_input_tokens: 8192}
"""
FILES = {
    "shared.env": "BUDGET=16384\nVLLM_USE_V1=1\n",
    "hidden/budget.env": "BUDGET=8192\n",
    ".pinledgerignore": "hidden/\n",
    "schemas/shared.json": '{"properties": {"BUDGET": {"type": "integer", "maximum": 16384}}}',
    "rules/site.py": MODULE,
    **{f"{name}/compose.yaml": COMPOSE.format(name=name, port=8001 + n) for n, name in enumerate("abcd")},
    "a/ledger.yaml": LEDGER.format(name="a", shared="shared.env"),
    "b/ledger.yaml": LEDGER.format(name="b", shared="linked.env"),
    "c/ledger.yaml": LEDGER.format(name="c", shared="folder-link/budget.env"),
    "all/ledger.yaml": "version: 1\nsources: {each: ../caps/*.env}\nguards: {few: 'sum(each[*].SEQS) <= 8'}\n",
    "b/ledger.pins.yaml": "version: 1\nknobs: {llm.max_model_len: '8192'}\n",
    "caps/one.env": "SEQS=8\n",
    "scripts/one.sh": "vllm serve org/m --max-num-seqs 4\n",
    "scripts/two.sh": ". ../shared.env\nvllm serve org/m --max-num-seqs 4 --max-model-len $BUDGET\n",
    "child/compose.yaml": "services:\n  child:\n    extends: {file: ../d/compose.yaml, service: d}\n",
    "k8s/base/llm.yaml": POD.format(name="based", window=8192),
    "k8s/base/kustomization.yaml": "resources: [llm.yaml]\n",
    "k8s/overlays/big/kustomization.yaml": "resources: [../../base]\npatches: [{path: patch.yaml}]\n",
    "k8s/overlays/big/patch.yaml": POD.format(name="based", window=16384),
    "k8s/plain/llm.yaml": POD.format(name="plain", window=8192),
    "net/service.yaml": SERVICE.format(name="front", app="plain"),
    "net/settings.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\ndata: {WINDOW: '8192'}\n",
    **{f"flux/{name}.yaml": FLUX.format(name=name) for name in "xy"},
    **{f"flux/{name}/llm.yaml": POD.format(name=name, window="${WINDOW}") for name in "xy"},
    "gateway/config.yaml": GATEWAY,
    "site/site.yml": "- hosts: all\n  roles: [first, second]\n",
    "site/group_vars/all.yml": "window: 8192\n",
    **{f"site/roles/{name}/tasks/main.yml": TASKS.replace("NAME", name) for name in ("first", "second")},
    "boot/grub": 'GRUB_CMDLINE_LINUX="ttm.pages_limit=25165824"\n',
}
ADDED = {
    "caps/two.env": "SEQS=4\n",
    "a/.env": "WINDOW=4096\n",
    "d/compose.override.yaml": "services:\n  d:\n    command: --model org/m --max-num-seqs 0\n",
    "d/ledger.yaml": LEDGER.format(name="d", shared="shared.env"),
    "scripts/three.sh": "vllm serve org/m --max-num-seqs 4\n",
    "k8s/plain/kustomization.yaml": "resources: []\n",
    "elsewhere/service.yaml": SERVICE.format(name="vllm", app="other"),
    "rival/compose.yaml": COMPOSE.format(name="rival", port=8001),
    "top/compose.yaml": "include: [../d/compose.yaml]\n",
    "b/rules/site.py": MODULE.replace("16384", "1024"),
    ".pinledgerignore": "hidden/\nk8s/overlays/\n",
    "a/.gitignore": ".env\n",
}
SWAPS = [
    *(("8192", "131072"), ("8192", "2048"), ("16384", "1024"), ("seqs 4", "seqs 99999"), ("v0.10.0", "v0.22.0")),
    *(("8001", "8009"), ("app: plain", "app: based"), ("25165824", "1"), (": ", ": ["), ("service: d", "service: e")),
    *(("org/m", "org/n"), ("131072", "4096")),
    *(("name: settings", "name: other"), ('"', ""), ("\n", "\n\n"), ("llm.yaml", ""), ("_V1=1", "_V2=1")),
]


@pytest.fixture
def fleet(repo):
    repo.copy_env("one-card").write(FILES).edit("models.lock.yaml", "meta-llama/Llama-3.1-8B-Instruct", "org/m")
    shutil.rmtree(repo.root / "envs")
    (repo.root / "linked.env").symlink_to("shared.env")
    (repo.root / "folder-link").symlink_to("hidden")
    repo.commit()
    return repo


@pytest.fixture
def in_full(monkeypatch):
    """Runs a command as if every change could reach everything."""

    def run(repo, *arguments):
        with monkeypatch.context() as patch:
            patch.setattr(incremental, "in_batches", lambda paths, work, _: [work(paths)])
            patch.setattr(incremental, "changed_since", lambda *a: changed_since(*a)._replace(is_unbounded=True))
            patch.setattr(replay_state, "changed_by", lambda *a: changed_by(*a)._replace(is_unbounded=True))
            return repo.json(*arguments)

    return run


def change_something(repo, chance, keep_ledgers=False):
    present = [path for path in [*FILES, "models.lock.yaml"] if (repo.root / path).exists()]
    present = [path for path in present if not (keep_ledgers and path.endswith(("ledger.yaml", ".py")))]
    path, kind = chance.choice(present), chance.random()
    swaps = [swap for swap in SWAPS if swap[0] in repo.read(path)]
    if kind < 0.65 and swaps:
        repo.edit(path, *chance.choice(swaps))
    elif kind < 0.85:
        repo.write(dict([chance.choice(list(ADDED.items()))]))
    elif kind < 0.92:
        (repo.root / path).unlink()
    elif kind < 0.97:
        (repo.root / "moved").mkdir(exist_ok=True)
        (repo.root / path).replace(repo.root / "moved" / os.path.basename(path))
    else:
        (repo.root / "linked.env").unlink()
        (repo.root / "linked.env").symlink_to("hidden/budget.env")


@pytest.fixture
def file_by_file(monkeypatch):
    """Makes each file a part, so that no neighbour's dependency can cover for one that is missed."""
    monkeypatch.setattr(incremental, "in_batches", lambda paths, work, _: [work([path]) for path in paths])


@pytest.mark.parametrize("seed", range(3))
def test_diff_and_base_are_those_of_a_full_evaluation(fleet, in_full, file_by_file, seed):
    chance = random.Random(seed)
    for _ in range(2):
        change_something(fleet, chance)
        change_something(fleet, chance)
        command = chance.choice([("diff", "HEAD"), ("diff", "HEAD"), ("check", "--base", "HEAD")])
        assert fleet.json(*command) == in_full(fleet, *command)
        fleet.commit()


def test_replay_is_that_of_a_full_evaluation(fleet, in_full, file_by_file):
    chance = random.Random(0)
    for _ in range(6):
        change_something(fleet, chance, keep_ledgers=True)
        fleet.commit()
    ours, full = fleet.json("replay", "HEAD~6.."), in_full(fleet, "replay", "HEAD~6..")
    assert ours["commits"]
    assert ours | {"checked": 6} == full


@pytest.mark.parametrize(
    ("path", "old", "new", "moved"),
    [
        ("shared.env", "16384", "1024", {"a/ledger.yaml", "b/ledger.yaml", "scripts/two.sh"}),
        ("hidden/budget.env", "8192", "1024", {"c/ledger.yaml"}),
        ("schemas/shared.json", "16384", "1024", {"a/ledger.yaml", "b/ledger.yaml", "c/ledger.yaml"}),
        ("rules/site.py", "16384", "1024", {"a/ledger.yaml", "b/ledger.yaml", "c/ledger.yaml"}),
        ("d/compose.yaml", "seqs 4", "seqs 5", {"child/compose.yaml"}),
        ("net/settings.yaml", "8192", "4096", {"flux/x/llm.yaml", "flux/y/llm.yaml"}),
        ("k8s/overlays/big/patch.yaml", "16384", "4096", {"k8s/base/llm.yaml"}),
        ("site/group_vars/all.yml", "8192", "4096", {f"site/roles/{n}/tasks/main.yml" for n in ("first", "second")}),
        ("gateway/config.yaml", "8192", "131072", {"a/ledger.yaml", "k8s/plain/llm.yaml"}),
    ],
)
def test_a_change_elsewhere_reaches_those_who_rest_on_it(fleet, file_by_file, path, old, new, moved):
    diff = fleet.edit(path, old, new).json("diff", "HEAD")
    assert {one["path"] for one in diff["deployments"]} >= moved


@pytest.mark.parametrize(
    ("path", "reached"),
    [("b/compose.yaml", {"b/compose.yaml", "b/ledger.yaml"}), ("flux/x/llm.yaml", {"flux/x/llm.yaml"})],
)
def test_of_the_base_only_what_is_reached_is_checked(fleet, monkeypatch, path, reached):
    shutil.rmtree(fleet.root / "site")  # any change reaches Ansible
    fleet.commit()
    checked, check_batch = set(), incremental.check_batch

    def spy(workspace, paths, *rest):
        checked.update(paths if hasattr(workspace.tree.base, "commit") else ())
        return check_batch(workspace, paths, *rest)

    monkeypatch.setattr(incremental, "check_batch", spy)
    assert len(fleet.edit(path, "max-model-len", "max-num-seqs").json("diff", "HEAD")["deployments"]) == 1
    assert checked == reached


def test_replay_passes_over_commits_that_reach_nothing(fleet):
    shutil.rmtree(fleet.root / "site")
    fleet.write({"web/pod.yaml": "apiVersion: v1\nkind: Pod\n", "README.md": ""}).commit()
    for text in ("apiVersion: v1\nkind: Pod\n# one\n", "apiVersion: v1\nkind: Pod\n# two\n"):
        fleet.write({"web/pod.yaml": text, "README.md": text}).commit()
    assert fleet.json("replay", "HEAD~2..")["checked"] == 0
