import pytest
from kubernetes_samples import deployment, dump

SCRIPT = "#!/bin/bash\nexec vllm serve org/m --max-num-seqs 600 --max-num-batched-tokens 512\n"
SERVICE = "services: {llm: {image: 'vllm/vllm-openai:v0.22.0', entrypoint: [/e.sh], volumes: ['./e.sh:/e.sh']}}"
POD = deployment(
    {"volumes": [{"name": "c", "configMap": {"name": "c"}}]},
    command=["bash", "/c/e.sh"],
    volumeMounts=[{"name": "c", "mountPath": "/c"}],
)
GENERATED = {"resources": ["d.yaml"], "configMapGenerator": [{"name": "c", "files": ["e.sh"]}]}
DEPLOYMENTS = [
    {"compose.yaml": SERVICE},
    {"llm.service": "[Service]\nExecStart=/opt/app/e.sh\n"},
    {"d.yaml": dump(POD), "kustomization.yaml": dump(GENERATED)},
]


@pytest.mark.parametrize("files", DEPLOYMENTS)
def test_a_script_that_a_deployment_runs_is_one_server(repo, files):
    repo.write({"e.sh": SCRIPT, **files})
    assert "1 server:" in repo.run("check").out
    assert [finding["server"] for finding in repo.findings()] == ["llm"]
    assert [server["name"] for server in repo.json("scan")["servers"]] == ["llm"]


def test_the_script_is_checked_when_its_deployment_is_not(repo):
    repo.write({"e.sh": SCRIPT, "compose.yaml": SERVICE})
    assert [finding["server"] for finding in repo.findings("e.sh")] == ["e"]


def test_a_branch_that_no_deployment_takes_is_still_a_server(repo):
    script = 'if [ "$BIG" = 1 ]; then vllm serve big; fi\nif [ "$BIG" != 1 ]; then vllm serve small; fi\n'
    repo.write({"e.sh": script, "llm.service": "[Service]\nEnvironment=BIG=1\nExecStart=/opt/app/e.sh\n"})
    assert sorted(server["knobs"]["model"]["value"] for server in repo.json("scan")["servers"]) == ["big", "small"]


def test_an_included_server_that_a_ledger_names_is_one_server(repo):
    repo.write(
        {
            "models.yml": "services: {llm: {image: 'vllm/vllm-openai:v0.22.0', command: org/m --max-num-seqs x}}",
            "compose.yaml": "include: [models.yml]",
            "ledger.yaml": "version: 1\nsources: {llm: {file: compose.yaml, server: llm}}",
        }
    )
    assert " 1 server" in repo.run("check").out
    assert repo.rules() == ["value-refused"]


SCRIPT_IN_SERVICE = {
    "entry.sh": "#!/bin/bash\nexec vllm serve org/m --max-model-len 8192\n",
    "compose.yaml": """
        services:
          llm:
            image: vllm/vllm-openai:v0.22.0
            entrypoint: [/entry.sh]
            volumes: ["./entry.sh:/entry.sh"]
    """,
}


def test_init_makes_no_source_of_a_script_that_a_service_runs(repo):
    repo.write(SCRIPT_IN_SERVICE).run("init")
    ledger = repo.read("ledger.yaml")
    assert ("compose.yaml" in ledger, "entry.sh" in ledger) == (True, False)


def test_diff_shows_such_a_script_once(repo):
    repo.write(SCRIPT_IN_SERVICE).commit()
    diff = repo.edit("entry.sh", "8192", "4096").json("diff", "main")
    assert ([one["path"] for one in diff["deployments"]], diff["untouched"]) == (["compose.yaml"], 0)
