"""Changing or removing any key of a ledger, or a file that decides a check, shows in the pins and in `diff`."""

from textwrap import dedent
from typing import get_args

import pytest
from pydantic import BaseModel

from pinledger.ledger.spec import LedgerSpec

LEDGER = "ledger.yaml"
FILES = {
    "router.yaml": 'tiers: [{url: "https://a.example", url2: "https://b.example", id: m, ctx: 9, ask: 8, say: 1}]\n',
    LEDGER: """
        version: 1
        sources:
          chat: {file: compose.yaml, server: chat, model: config.json, overrides: more.yaml, env_files: prod.env}
          code: {file: compose.yaml, server: code}
          svc: {file: svc.env, as: "env:systemd", schema: svc.json}
          list: list.yaml
          router: router.yaml
          router2: router.yaml
          grub: {file: grub, as: kernel}
        host:
          ram: {value: 125 GiB, under: {svc.N: 4}}
          kernel: grub
          gpus:
            card0: {memory: 24 GiB, reserve: 1 GiB, runs: [chat, code], unified: true}
        scenarios:
          day: [chat, code]
        facts:
          room: {value: 3 GiB, source: measured, under: {chat.window: 8192}}
          cost: {table: {4: 1 GiB, 8: 2 GiB}}
        values:
          need: {is: "lookup(cost, svc.N)", unit: GiB}
        guards:
          fits: {that: need <= room, message: over, remedy: shrink}
          few: {that: svc.N <= 8}
          tight: svc.N <= 3
        clients:
          mine: {source: router, each: tiers.*, address: url, model: id, context: ctx, input: ask, output: say,
                 appends: /chat, tools: true}
        links:
          paired:
            each: {a: "list.left[*]"}
            partner: {b: "list.right[*]"}
            by: a.name == b.name
            where: a.size > 0
            that: a.size <= b.size
            remedy: grow
        rules:
          - use: mine
            as: my
            with: {items: "list.left[*]", steps: [{up: a, expect: denied}]}
        waivers:
          - {rule: tight, reason: known, up_to: 1}
          - {rule: flag-unknown, server: code, reason: patched}
    """,
    "compose.yaml": """
        services:
          chat:
            image: vllm/vllm-openai:v0.22.0
            command: org/chat --max-model-len 8192 --gpu-memory-utilization 0.4
          code:
            image: vllm/vllm-openai:v0.22.0
            command: org/code --gpu-memory-utilization 0.4 --fused-router
    """,
    "more.yaml": "services: {chat: {restart: always}}",
    "prod.env": "UNUSED=1",
    "config.json": '{"model_type": "llama", "max_position_embeddings": 32768, "num_attention_heads": 6}',
    "svc.env": "N=4\nMODE=safe\nLIMIT=1\n",
    "copy.env": "N=4\nMODE=safe\nLIMIT=1\n",
    "svc.json": '{"description": "Knobs.", "properties": {"N": {"$ref": "count.json"}}}',
    "count.json": '{"type": "integer", "maximum": 8}',
    "list.yaml": "left: [{name: x, id: x, size: 1, tier: fast}]\nright: [{name: x, size: 2}]\nall: [{name: x, size: 2}]",
    "grub": "ttm.pages_limit=25165824",
    "rules/mine.py": """
        from pinledger.api import Expression, RuleParameters, computed

        class Parameters(RuleParameters):
            items: Expression
            steps: list[dict[str, str]]
            skip: list[str] = []

        def build(ledger, given):
            tiers = [item.get("tier") and item.get("tier").text for item in ledger.entries(given.items)]
            is_strict = ledger.evaluate(ledger.formula("svc.LIMIT > 0"))
            ledger.guard("runs", computed("runs", lambda n: n.low < 6, ledger.formula("svc.N")))
    """,
}

# The key that is changed, the text before and after, and what `diff` calls it.
KEYS = [
    ("sources.file", "file: svc.env", "file: copy.env", "source changed"),
    ("sources.as", '"env:systemd"', '"env:raw"', "source changed"),
    ("sources.schema", ", schema: svc.json", "", "source changed"),
    ("sources.server", "server: chat, model: config.json", "server: '*'", None),
    ("sources.model", ", model: config.json", "", "source changed"),
    ("sources.overrides", ", overrides: more.yaml", "", "source changed"),
    ("sources.env_files", ", env_files: prod.env", "", "source changed"),
    (
        "sources.settings_in_secrets",
        "yaml, server: code}",
        "yaml, server: code, settings_in_secrets: true}",
        "source changed",
    ),
    ("sources.on_host", "yaml, server: code}", "yaml, server: code, on_host: true}", "source changed"),
    ("pins", "version: 1", "version: 1\npins: short", "pins cut back"),
    ("host.gpus.guess", ", unified: true", ", unified: true, guess: README.md", "host changed"),
    ("host.ram", "125 GiB", "250 GiB", "fact changed"),
    ("host.ram", ", under: {svc.N: 4}", "", "host changed"),
    ("host.kernel", "  kernel: grub\n", "", "host changed"),
    ("host.gpus.memory", "24 GiB", "48 GiB", "fact changed"),
    ("host.gpus.product", "memory: 24 GiB,", "memory: 24 GiB, product: RTX 4090,", "host changed"),
    ("host.gpus.count", "memory: 24 GiB,", "memory: 24 GiB, count: 2,", "host changed"),
    ("host.gpus.reserve", " reserve: 1 GiB,", "", "fact removed"),
    ("host.gpus.runs", "runs: [chat, code]", "runs: [chat]", "host changed"),
    ("host.gpus.unified", ", unified: true", "", "host changed"),
    ("scenarios", "day: [chat, code]", "day: [chat]", "scenario changed"),
    ("scenarios", "scenarios:\n  day: [chat, code]\n", "", "scenario removed"),
    ("facts.value", "3 GiB", "4 GiB", "fact changed"),
    ("facts.table", "8: 2 GiB", "8: 1 GiB", "fact changed"),
    ("facts.under", ", under: {chat.window: 8192}", "", "fact changed"),
    ("values.is", "lookup(cost, svc.N)", "1 GiB", "formula changed"),
    ("guards.that", "need <= room", "need <= room * 2", "guard changed"),
    ("guards.settle", "svc.N <= 8", "svc.N <= 8, settle: after-boot", "guard changed"),
    ("clients.source", "source: router,", "source: router2,", "client changed"),
    ("clients.each", "each: tiers.*, ", "", "client changed"),
    ("clients.address", "address: url", "address: url2", "client changed"),
    ("clients.model", "model: id, ", "", "client changed"),
    ("clients.context", "context: ctx, ", "", "client changed"),
    ("clients.input", "input: ask, ", "", "client changed"),
    ("clients.output", " output: say,", "", "client changed"),
    ("clients.appends", "appends: /chat, ", "", "client changed"),
    ("clients.tools", ", tools: true", "", "client changed"),
    ("links.each", '{a: "list.left[*]"}', '{a: "list.left[0]"}', "link changed"),
    ("links.partner", "list.right[*]", "list.all[*]", "link changed"),
    ("links.by", "a.name ==", "a.id ==", "link changed"),
    ("links.where", "a.size > 0", "a.size == 1", "link changed"),
    ("links.that", "a.size <= b.size", "a.size <= b.size * 2", "guard changed"),
    ("rules.use", dedent(FILES[LEDGER]).partition("rules:\n")[2].partition("waivers:")[0], "", "rule module removed"),
    ("rules.as", "as: my", "as: our", "guard removed"),
    ("rules.with", ", expect: denied", "", "parameter changed"),
    ("rules.with", "with: {", "with: {skip: [x], ", "parameter added"),
    ("waivers.rule", "waivers:", "waivers:\n  - {rule: more, reason: none}", None),
    ("waivers.reason", "reason: known", "reason: fine", "waiver changed"),
    ("waivers.up_to", "up_to: 1", "up_to: 9", "waiver changed"),
    ("waivers.server", " server: code, reason", " reason", "waiver added"),
]
NEED_HELM = {"sources.chart", "sources.values", "sources.release"}
"""These are changed in tests/real/test_helm.py."""
ONLY_FOR_PEOPLE = {
    "version",
    "facts.source",
    "values.unit",
    "guards.message",
    "guards.remedy",
    "guards.keeping",
    "links.remedy",
}


@pytest.fixture
def pinned(repo):
    assert repo.write(FILES).run("update").code == 0
    repo.commit()
    return repo


def listed(repo):
    (deployment,) = [one for one in repo.json("diff", "HEAD")["deployments"] if one["server"] is None]
    return [one["what"] for one in deployment["weakenings"]], [knob["name"] for knob in deployment["knobs"]]


@pytest.mark.parametrize(("key", "old", "new", "what"), KEYS, ids=[row[0] for row in KEYS])
def test_a_changed_key_outdates_the_pins_or_blocks(pinned, key, old, new, what):
    pinned.edit(LEDGER, old, new)
    assert pinned.run("check").code == (3 if what else 1)
    assert what is None or what in listed(pinned)[0]


def keys_of(model, path=""):
    for name, field in model.model_fields.items():
        key, kinds = path + (field.alias or name), (field.annotation, *get_args(field.annotation))
        inner = [kind for kind in kinds if isinstance(kind, type) and issubclass(kind, BaseModel)]
        is_host_fact = path and inner and inner[0].__name__ == "FactSpec"
        yield from keys_of(inner[0], f"{key}.") if inner and not is_host_fact else [key]


def test_every_key_of_the_ledger_file_has_a_row():
    assert set(keys_of(LedgerSpec)) - ONLY_FOR_PEOPLE - NEED_HELM == {key for key, *_ in KEYS}


@pytest.mark.parametrize(
    ("path", "old", "new", "what", "knob"),
    [
        ("count.json", "8", "80", "schema changed", None),
        ("config.json", "6}", "8}", "model config changed", None),
        ("rules/mine.py", "n.low < 6", "True", "rule module changed", None),
        ("compose.yaml", "org/chat", "org/other", None, "chat.model"),
        ("list.yaml", ", tier: fast", "", None, 'list.left[name="x"].tier'),
        ("svc.env", "LIMIT=1", "LIMIT=0", None, "svc.LIMIT"),
        ("compose.yaml", "0.4\n", "0.4 --odd  # pinledger: waive flag-unknown because a fork\n", "waiver added", None),
    ],
)
def test_a_change_to_a_file_that_decides_a_check_shows(pinned, path, old, new, what, knob):
    assert pinned.edit(path, old, new).run("check").code == 3
    weakenings, knobs = listed(pinned)
    assert weakenings == [what] if what else knobs == [knob]


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("svc.json", "Knobs.", "The knobs."),
        ("count.json", '"type": "integer", "maximum": 8', '"maximum": 8,\n "type": "integer"'),
        ("rules/mine.py", "\n", "\r\n"),
        ("rules/mine.py", "given):", 'given):  # a comment\n    """A docstring."""'),
        ("svc.env", "MODE=safe", "MODE=fast"),
        (LEDGER, "[chat, code]", "[code, chat]"),
        (LEDGER, "list: list.yaml", "list: {file: list.yaml}"),
        (LEDGER, "{up: a, expect: denied}", "{expect: denied, up: a}"),
        (LEDGER, "remedy: grow", "remedy: enlarge it"),
    ],
)
def test_a_change_that_decides_nothing_moves_no_pin(pinned, path, old, new):
    assert pinned.edit(path, old, new).run("check").code == 0


@pytest.mark.parametrize(("command", "model"), [("${MODEL}", None), ("${MODEL:-org/public}", "org/public")])
def test_a_model_chosen_in_an_ignored_file_is_pinned_as_a_fresh_clone_has_it(repo, command, model):
    compose = f"services: {{llm: {{image: 'vllm/vllm-openai:v0.22.0', command: '{command}'}}}}"
    ledger = "version: 1\nsources: {llm: {file: compose.yaml, server: llm}}"
    repo.write({"compose.yaml": compose, LEDGER: ledger, ".env": "MODEL=org/private", ".gitignore": ".env"}).commit()
    assert repo.run("update").code == 0
    assert "private" not in repo.read("ledger.pins.yaml")
    if model:
        assert f"llm.model: {model}\n" in repo.read("ledger.pins.yaml")
        (repo.root / ".env").unlink()
        assert repo.run("check").code == 0


@pytest.mark.parametrize("ignore_file", [".pinledgerignore", ".gitignore"])
def test_a_file_that_is_ignored_out_of_a_pattern_shows(repo, ignore_file):
    ledger = "version: 1\nsources: {all: {file: e/*.env, schema: s.json}}\n"
    repo.write({"e/a.env": "A=1\n", "e/b.env": "A=2\n", "s.json": '{"type": "object"}', "ledger.yaml": ledger}).run(
        "update"
    )
    repo.commit()
    repo.write({ignore_file: "b.env\n"}).git("rm", "--cached", "e/b.env")
    assert repo.run("check").code == 3
    assert 'source removed: all.files["e/b.env"]' in repo.run("diff", "main").out.replace("`", "")


@pytest.mark.parametrize("ignore_file", [".pinledgerignore", ".gitignore"])
def test_a_server_whose_file_is_now_ignored_shows_in_the_diff(repo, ignore_file):
    repo.write({"a.sh": "vllm serve org/a\n", "b.sh": "vllm serve org/b\n"}).commit()
    repo.write({ignore_file: "b.sh\n"}).git("rm", "--cached", "b.sh")
    (deployment,) = repo.json("diff", "main")["deployments"]
    assert [(one["what"], one["name"]) for one in deployment["weakenings"]] == [("now ignored", "b.sh")]


@pytest.mark.parametrize("changed", ["/srv/a", "draft.gguf", "projector.gguf"])
def test_the_folder_and_the_companions_of_a_model_are_pinned(repo, changed):
    run = "docker run -v /srv/a:/m ghcr.io/ggml-org/llama.cpp:server-b9222 -m /m/m.gguf"
    ledger = "version: 1\nsources: {llm: serve.sh}\n"
    repo.write({"serve.sh": f"{run} -md /draft.gguf --mmproj /projector.gguf\n", "ledger.yaml": ledger}).run("update")
    assert [repo.run("check").code, repo.edit("serve.sh", changed, f"{changed}2").run("check").code] == [0, 3]
