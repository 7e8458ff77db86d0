SCRIPT = '#!/bin/sh\nexec llama-server -m /m.gguf -c "${CTX:-2048}"\n'
UNIT = "[Service]\nEnvironment=CTX=4096\nExecStart=/opt/llm/run.sh\n"


def test_a_script_that_a_unit_runs_is_no_second_server_to_choose_from(repo):
    repo.write({"run.sh": SCRIPT, "llm.service": UNIT})
    assert repo.run("set", "ctx_size=8192").code == 0
    assert (repo.read("run.sh"), repo.read("llm.service")) == (SCRIPT, UNIT.replace("4096", "8192"))


def test_the_scripts_own_default_is_set_by_naming_the_script(repo):
    repo.write({"run.sh": SCRIPT, "llm.service": UNIT})
    assert repo.run("set", "run.sh:ctx_size=8192").code == 0
    assert (repo.read("run.sh"), repo.read("llm.service")) == (SCRIPT.replace("2048", "8192"), UNIT)
