"""A secret stays hidden when it is passed on under a name that looks harmless."""

import pytest

COMPOSE = {
    "compose.yaml": """
        services:
          llm:
            image: vllm/vllm-openai:v0.19.0
            command: org/m --revision ${PROXY_PASSWORD} --seed ${PROXY_PASSWORD} --served-model-name ${SECRET_NAME}
            environment: ['VLLM_X=a-${PROXY_PASSWORD}']
    """,
    ".env": "PROXY_PASSWORD=hunter-one\nSECRET_NAME=plain-one\n",
}
ANSIBLE = {
    "site.yml": "- hosts: all\n  tasks:\n    - template: {src: llm.service.j2, dest: /etc/systemd/system/llm.service}",
    "group_vars/all.yml": "proxy_password: 'hunter-one'\nalias: plain-one",
    "llm.service.j2": """
        [Service]
        Environment=VLLM_X={{ proxy_password }}
        ExecStart=/bin/vllm serve org/m --revision={{ proxy_password }} --served-model-name {{ alias }}
    """,
}
SCRIPT = {
    "up.sh": "DB_PASS=hunter-one; N=plain-one\nVLLM_X=$DB_PASS vllm serve m --revision $DB_PASS --served-model-name $N"
}
LEDGER = "version: 1\nsources: {llm: {file: compose.yaml, server: llm}}\nvalues: {revision: llm.revision}\n"
FIRST_PINS = """
    version: 1
    knobs:
      llm.data_parallel_size: 1 (the engine's default)
      llm.gpu_memory_utilization: 0.9 (the engine's default)
      llm.image: vllm/vllm-openai:v0.19.0
      llm.max_model_len: unknown (the engine's default)
      llm.max_num_seqs: unknown (the engine's default)
      llm.pipeline_parallel_size: 1 (the engine's default)
      llm.revision: hunter-one
      llm.tensor_parallel_size: 1 (the engine's default)
    values:
      llm.gpu_fraction: 0.9
      llm.ranks: 1
      llm.slots: unknown
      llm.window: unknown
      revision: hunter-one
    formulas:
      llm.gpu_fraction: llm.gpu_memory_utilization
      llm.ranks: llm.tensor_parallel_size * llm.pipeline_parallel_size * llm.data_parallel_size
      llm.slots: llm.max_num_seqs
      llm.window: llm.max_model_len
      revision: llm.revision
"""


@pytest.mark.parametrize(("files", "path"), [(COMPOSE, ".env"), (ANSIBLE, "group_vars/all.yml"), (SCRIPT, "up.sh")])
def test_no_command_prints_it(repo, files, path):
    repo.write(files).commit()
    repo.write({path: repo.read(path).replace("-one", "-two")})
    commands = [("diff", "HEAD"), ("scan",), ("check",)]
    printed = [repo.run(*words, "--format", form).out for words in commands for form in ("text", "json")]
    assert [text for text in printed if "hunter" in text] == []
    assert "plain-two" in printed[0]


def test_it_is_not_pinned_and_pins_of_the_first_edition_that_spell_it_still_hold(repo):
    repo.write(COMPOSE | {"ledger.yaml": LEDGER}).edit("compose.yaml", " --seed ${PROXY_PASSWORD}", "")
    assert repo.run("update").code == 0
    assert "hunter" not in (pins := repo.read("ledger.pins.yaml"))
    repo.write({"ledger.pins.yaml": FIRST_PINS})
    assert repo.run("check").code == repo.run("update").code == 0
    assert repo.read("ledger.pins.yaml") == pins


def test_it_is_not_recorded_with_an_observation(repo):
    repo.write(COMPOSE | {"ledger.yaml": LEDGER}).edit("compose.yaml", " --seed ${PROXY_PASSWORD}", "")
    assert repo.run("observe", "llm", stdin=b"INFO GPU KV cache size: 100,000 tokens\n").code == 0
    assert "revision: digest" in repo.read("ledger.observed.yaml") and "hunter" not in repo.read("ledger.observed.yaml")
