import pytest
from kubernetes_samples import deployment, dump, faults, found_in, resource

POD = deployment(args=["m", "--api-key", "$(KEY)"], envFrom=[{"secretRef": {"name": "s"}}])


def definitions(key):
    external = {"target": {"name": "s"}, "data": [{"secretKey": key}]}
    return [
        {"s.sops.yaml": resource("Secret", "s", stringData={key: "ENC[x]"}, sops={})},
        {"s.yaml": resource("SealedSecret", "s", spec={"encryptedData": {key: "x"}})},
        {"s.yaml": resource("ExternalSecret", "other", spec=external)},
        {"s.yaml": resource("ExternalSecret", "s", spec={"target": {"template": {"data": {key: "x"}}}})},
        {"s.yaml": resource("SopsSecret", "all", spec={"secretTemplates": [{"name": "s", "data": {key: "x"}}]})},
        {"k/kustomization.yaml": {"secretGenerator": [{"name": "s", "literals": [f"{key}=x"]}]}},
        {"k/kustomization.yaml": {"secretGenerator": [{"name": "s", "envs": ["e", "gone"]}]}, "k/e": f"{key}=x\n"},
    ]


@pytest.mark.parametrize("files", definitions("LLAMA_ARG_CTX_SIZE"))
def test_a_secret_whose_keys_show_a_setting_leaves_the_defaults_open(tmp_path, files):
    (launch,) = found_in(tmp_path, {"d.yaml": POD, **files}).launches
    assert (launch.env_is_partial, launch.assumed_secrets) == (True, ())


@pytest.mark.parametrize("files", [{}, *definitions("VLLM_API_KEY")])
def test_any_other_secret_is_assumed_to_hold_none(tmp_path, files):
    (launch,) = found_in(tmp_path, {"d.yaml": POD, **files}).launches
    assert (launch.env_is_partial, [name.value for name in launch.assumed_secrets]) == (False, ["s"])
    assert (bool(launch.argv[-1].unknown), faults(launch)) == (True, [])


LLAMA = deployment(
    image="ghcr.io/ggml-org/llama.cpp:server-b9222",
    args=["-m", "/m.gguf", "-c", "8192"],
    envFrom=[{"secretRef": {"name": "hf"}}],
)


def with_ledger(repo, more=""):
    ledger = f"version: 1\nsources:\n  llm: {{file: d.yaml, server: llm{more}}}\nguards: {{w: llm.window >= 8192}}\n"
    return repo.write({"d.yaml": dump(LLAMA), "ledger.yaml": ledger})


def test_explain_states_the_assumption(repo):
    assert with_ledger(repo).rules() == []
    assert "assuming that Secret hf holds no engine settings" in " ".join(repo.run("explain", "w").out.split())


def test_a_ledger_can_say_that_a_secret_holds_settings(repo):
    assert with_ledger(repo, ", settings_in_secrets: true").rules() == ["w"]


# As 0.1 wrote them, when a Secret made every default unknown.
FIRST_PINS = """
version: 1
knobs:
  llm.cache_ram: unknown (the engine's default)
  llm.ctx_size: 8,192
  llm.image: ghcr.io/ggml-org/llama.cpp:server-b9222
  llm.kv_unified: unknown (the engine's default)
  llm.parallel: unknown (the engine's default)
values:
  llm.host_memory: unknown
  llm.host_memory.prompt_cache: unknown
  llm.ranks: 1
  llm.slots: unknown
  llm.window: unknown
formulas:
  llm.host_memory: llm.host_memory.prompt_cache
  llm.host_memory.prompt_cache: llm.cache_ram
  llm.ranks: 1
  llm.slots: llm.parallel
  llm.window: cases(llm.parallel == 1, round_up(llm.ctx_size, 256), llm.kv_unified, round_up(llm.ctx_size, 256), round_up(floor(round_up(llm.ctx_size, 256) / llm.parallel), 256))
"""


@pytest.mark.parametrize(("typed", "code"), [("'8192'", 0), ("'4096'", 3), ("'8192'\n        - -np\n        - '4'", 3)])
def test_the_assumption_alone_does_not_outdate_earlier_pins(repo, typed, code):
    ledger = "version: 1\nsources: {llm: {file: d.yaml, server: llm}}"
    repo.write({"d.yaml": dump(LLAMA), "ledger.yaml": ledger, "ledger.pins.yaml": FIRST_PINS})
    result = repo.edit("d.yaml", "'8192'", typed).run("check")
    assert (result.code, "pins-outdated" in result.out) == (code, bool(code))
