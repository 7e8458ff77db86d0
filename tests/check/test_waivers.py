import pytest
from check_samples import DENSE, deployment, vllm

LEDGER = "version: 1\nsources: {svc: a.env}\nguards:\n  fits: svc.USED_MIB <= 100 MiB\nwaivers:\n  - %s\n"
COMPOSE = """\
services:
  llm:
    image: vllm/vllm-openai:v0.19.0
%s    command: >
      org/m
      --disable-log-requests
    ipc: host
"""


def waive(repo, waiver, used=110):
    return repo.write({"ledger.yaml": LEDGER % waiver, "a.env": f"USED_MIB={used}\n"})


def test_a_waiver_accepts_a_shortfall_up_to_its_limit_and_is_pinned(repo):
    waive(repo, "{rule: fits, reason: the desktop, up_to: 10 MiB}").run("update")
    result = repo.run("check")
    assert (result.code, ", 1 waived\n" in result.out) == (0, True)
    assert repo.ledger()["guards"]["fits"]["verdict"] == "waived"
    assert "fits: up to 10 MiB, because the desktop" in repo.read("ledger.pins.yaml")


@pytest.mark.parametrize(
    ("waiver", "used", "rules"),
    [
        ("{rule: fits, reason: r, up_to: 10 MiB}", 111, ["fits"]),
        ("{rule: fits, reason: r, up_to: 10 MiB}", 100, ["waiver-unused"]),
        ("{rule: fits, reason: r, up_to: 10 MiB}", "$X", ["env-dialect-dependent", "fits"]),
        ("{rule: fit, reason: r, up_to: 10 MiB}", 110, ["fits", "waiver-unused"]),
        ("{rule: fits, reason: r}", 110, ["fits", "waiver-invalid"]),
        ("{rule: fits, reason: r, up_to: 10}", 110, ["fits", "waiver-invalid"]),
        ("{rule: fits, reason: r, up_to: lots}", 110, ["fits", "waiver-invalid"]),
        ("{rule: fits, reason: ' ', up_to: 10 MiB}", 110, ["ledger-invalid"]),
        ("{rule: pins-missing, reason: r}", 100, ["waiver-invalid"]),
        ("{rule: not-a-number, reason: r}", "x", ["not-a-number", "waiver-invalid"]),
    ],
)
def test_a_waiver_excuses_no_more_than_it_says(repo, waiver, used, rules):
    assert waive(repo, waiver, used).rules() == rules


@pytest.fixture
def rule(repo):
    (found,) = repo.write({"compose.yaml": COMPOSE % ""}).rules()
    return found


@pytest.mark.parametrize(("server", "waived"), [("", True), (", server: s", True), (", server: other", False)])
def test_a_servers_finding_is_waived_in_its_ledger(repo, rule, server, waived):
    ledger = f"version: 1\nsources:\n  s: {{file: ../compose.yaml, server: llm}}\nwaivers:\n  - {{rule: {rule}, reason: r{server}}}\n"
    repo.write({"checks/ledger.yaml": ledger})
    assert repo.rules() == repo.rules("compose.yaml") == ([] if waived else sorted([rule, "waiver-unused"]))


def test_a_comment_covers_the_block_below_it(repo, rule):
    repo.write({"compose.yaml": COMPOSE % f"    # pinledger: waive {rule} because we patch it in\n"})
    report = repo.json("check")
    assert (repo.rules(), [waived["reason"] for waived in report["waived"]]) == ([], ["we patch it in"])


@pytest.mark.parametrize(
    ("lines", "fault"),
    [
        ("    # pinledger: waive %s\n", "waiver-invalid"),
        ("    # pinledger: waive %s because r\n    restart: always\n", "waiver-unused"),
        ("    restart: always  # pinledger: waive %s because r\n", "waiver-unused"),
    ],
)
def test_a_comment_without_a_reason_or_a_finding_is_an_error(repo, rule, lines, fault):
    assert repo.write({"compose.yaml": COMPOSE % (lines % rule)}).rules() == sorted([rule, fault])


def test_a_comment_cannot_waive_a_guard(repo):
    files = {
        "ledger.yaml": LEDGER.partition("waivers")[0],
        "a.env": "# pinledger: waive fits because r\nUSED_MIB=110\n",
    }
    assert repo.write(files).rules() == ["fits", "waiver-unused"]


def guarded(repo, that, waiver, a=110, b=100):
    ledger = f"version: 1\nsources: {{svc: a.env}}\nguards:\n  fits: {that}\nwaivers:\n  - {{rule: fits, reason: r{waiver}}}\n"
    return repo.write({"ledger.yaml": ledger, "a.env": f"A_MIB={a}\nB_MIB={b}\nMODE=fast\nN=0\n"})


BOTH = "svc.A_MIB <= 100 MiB and svc.B_MIB <= 100 MiB"


@pytest.mark.parametrize(
    ("that", "b", "rules"),
    [
        (BOTH, 100, []),
        (BOTH, 110, []),
        (BOTH, 111, ["fits"]),
        (f"{BOTH} and 1 <= 2", 111, ["fits"]),
        (BOTH, "$X", ["env-dialect-dependent", "fits"]),
        ('svc.A_MIB <= 100 MiB and svc.MODE == "safe"', 100, ["fits"]),
        ("svc.A_MIB <= 100 MiB and svc.N >= 1", 100, ["fits"]),
        ("svc.A_MIB <= 100 MiB and 1 / svc.N >= 1", 100, ["fits"]),
    ],
)
def test_a_waiver_must_cover_every_part_of_its_guard(repo, that, b, rules):
    assert guarded(repo, that, ", up_to: 10 MiB", b=b).rules() == rules


def test_a_failure_says_what_its_waiver_leaves_out(repo):
    out = guarded(repo, BOTH, ", up_to: 10 MiB", b=111).run("check").out
    assert "its waiver accepts only 10 MiB" in out
    assert "`svc.B_MIB <= 100 MiB` does not hold either" in out


@pytest.mark.parametrize(
    ("that", "waiver", "rules"),
    [
        ('svc.MODE == "safe"', "", []),
        ('svc.MODE == "safe"', ", up_to: 1 MiB", ["fits", "waiver-invalid"]),
        ("svc.A_MIB <= 1 MiB or svc.B_MIB <= 1 MiB", ", up_to: 1 MiB", ["fits", "waiver-invalid"]),
        ('svc.MODE == "safe" and svc.A_MIB <= 1 MiB', "", ["fits", "waiver-invalid"]),
    ],
)
def test_up_to_is_given_exactly_where_there_is_a_shortfall(repo, that, waiver, rules):
    assert guarded(repo, that, waiver).rules() == rules


def test_up_to_is_refused_for_a_finding_that_has_no_shortfall(repo, rule):
    ledger = f"version: 1\nsources:\n  s: {{file: compose.yaml, server: llm}}\nwaivers:\n  - {{rule: {rule}, reason: r, up_to: 1}}\n"
    assert repo.write({"ledger.yaml": ledger}).rules() == sorted([rule, "waiver-invalid"])


@pytest.mark.parametrize(
    ("waivers", "comment"),
    [("waivers: [{rule: schema-violation, reason: r}]\n", ""), ("", "# pinledger: waive schema-violation because r\n")],
)
def test_waiving_an_inputs_error_does_not_pass_the_guards_that_rest_on_it(repo, waivers, comment):
    ledger = f"version: 1\nsources: {{svc: {{file: a.env, schema: a.json}}}}\nguards: {{small: svc.N <= 8}}\n{waivers}"
    schema = '{"properties": {"N": {"type": "integer", "maximum": 20}}}'
    repo.write({"ledger.yaml": ledger, "a.env": f"{comment}N=99\n", "schemas/a.json": schema})
    assert (repo.rules(), repo.run("update").code) == (["small"], 1)


@pytest.mark.parametrize(
    ("waiver", "rules"),
    [
        (", up_to: 4", []),
        (", up_to: 3", ["fits"]),
        (", up_to: 4 .. 9", ["fits", "waiver-invalid"]),
        (", up_to: 1 / 0", ["fits", "formula-invalid"]),
    ],
)
def test_a_range_is_waived_by_its_worst_end(repo, waiver, rules):
    assert guarded(repo, "(3 .. 5) <= 1", waiver).rules() == rules


def test_a_waiver_with_no_limit_is_told_the_worst_shortfall(repo):
    remedies = {finding["rule"]: finding["remedy"] for finding in guarded(repo, "(3 .. 5) <= 1", "").findings()}
    assert remedies["waiver-invalid"] == "add `up_to: 4`"


def test_a_misspelt_waiver_is_told_its_guard(repo):
    found = waive(repo, "{rule: fit, reason: r, up_to: 10 MiB}").findings()
    assert [finding["remedy"] for finding in found if finding["rule"] == "waiver-unused"] == ["did you mean fits?"]


@pytest.mark.parametrize("rule", ["fits", "unrelated"])
def test_a_waiver_that_is_not_misspelt_is_only_unused(repo, rule):
    (finding,) = waive(repo, f"{{rule: {rule}, reason: r, up_to: 1 MiB}}", 100).findings()
    assert finding["remedy"] == "remove it"


def test_a_waiver_is_not_called_unused_while_the_ledger_is_broken(repo):
    assert waive(repo, "{rule: unknown-flag, reason: r}", "x").rules() == ["not-a-number"]


@pytest.mark.parametrize(("limit", "is_waived"), [("", True), (", up_to: 100", True), (", up_to: 99", False)])
def test_a_built_in_checks_shortfall_is_held_against_up_to(repo, limit, is_waived):
    repo.write(deployment(vllm("--max-model-len 32868"), DENSE))
    (rule,) = repo.rules()
    repo.edit("ledger.yaml", '{"version": 1,', f'{{"version": 1, "waivers": [{{rule: {rule}, reason: r{limit}}}],')
    assert repo.rules() == ([] if is_waived else [rule])


@pytest.mark.parametrize("source", ["a.yaml", "'a.y*ml'"])
def test_waiving_an_unreadable_source_does_not_pass_the_link_over_it(repo, source):
    ledger = f"""
        version: 1
        sources: {{a: {source}}}
        links:
          large: {{each: {{item: "a[*]"}}, that: item.n > 1}}
        waivers: [{{rule: file-unreadable, reason: it comes later}}]
    """
    repo.write({"ledger.yaml": ledger, "a.yaml": b"\0"})
    assert repo.rules() == ["source-not-found"]
    assert repo.run("update").code == 1


def test_a_range_that_may_fail_is_waived_by_its_worst_end_too(repo):
    assert guarded(repo, "(1 .. 5) <= 2", ", up_to: 3").rules() == []


def test_a_failure_with_no_figure_is_not_waived_beside_an_unknown_part(repo):
    assert guarded(repo, 'svc.MODE == "safe" and svc.observed.kv_pool >= 1', "").rules() == ["fits"]


def test_up_to_must_have_the_unit_of_a_built_in_checks_shortfall(repo):
    repo.write(deployment(vllm("--max-model-len 32868"), DENSE))
    (rule,) = repo.rules()
    waiver = f"{{rule: {rule}, reason: r, up_to: 2 GiB}}"
    repo.edit("ledger.yaml", '{"version": 1,', f'{{"version": 1, "waivers": [{waiver}],')
    found = {finding["rule"]: finding["message"] for finding in repo.findings()}
    assert set(found) == {rule, "waiver-invalid"}
    assert found["waiver-invalid"] == "up_to must be a plain number"


@pytest.mark.parametrize(
    ("limit", "rules"),
    [
        ("2 GiB", []),
        ("2047 MiB", ["card-over-committed", "waiver-unused"]),
        ("9999999999", ["card-over-committed", "waiver-invalid"]),
    ],
)
def test_a_built_in_checks_shortfall_of_memory_takes_a_size(repo, limit, rules):
    ledger = f"""
        version: 1
        sources: {{llm: run.sh}}
        host: {{gpus: {{card0: {{memory: 20 GiB, reserve: 4 GiB, runs: [llm]}}}}}}
        waivers: [{{rule: card-over-committed, reason: r, up_to: {limit}}}]
    """
    assert repo.write({"run.sh": "vllm serve m --gpu-memory-utilization 0.9\n", "ledger.yaml": ledger}).rules() == rules


def test_the_limit_that_is_advised_covers_a_shortfall_with_endless_decimals(repo):
    (advice,) = [f["remedy"] for f in guarded(repo, "4 / 3 <= 1", "").findings() if f["rule"] == "waiver-invalid"]
    assert advice == "add `up_to: 0.3334`"
    assert guarded(repo, "4 / 3 <= 1", ", up_to: 0.3334").rules() == []


def test_a_guards_waiver_cannot_be_narrowed_to_a_server(repo):
    assert guarded(repo, "2 <= 1", ", up_to: 1, server: svc").rules() == ["fits", "waiver-invalid"]


def test_a_range_is_no_limit_for_a_built_in_check(repo):
    waiver = {"rule": "window-above-model", "reason": "r", "up_to": "1 .. 9"}
    files = deployment(vllm("--max-model-len 32868"), DENSE, waivers=[waiver])
    assert repo.write(files).rules() == ["waiver-invalid", "window-above-model"]


def test_a_waived_doubt_is_not_reported_as_a_note(repo):
    found = guarded(repo, "(1 .. 5) <= 2", ", up_to: 3").json("check")["findings"]
    assert [finding["rule"] for finding in found] == ["pins-missing"]


def test_a_warning_that_rests_on_a_waived_error_does_not_block(repo):
    ledger = "version: 1\nsources: {svc: {file: a.env, schema: a.json}}\nrules: [own]\nwaivers: [{rule: schema-violation, reason: r}]\n"
    module = "def build(ledger, given):\n    ledger.guard('small', ledger.formula('svc.N <= 8'), severity='warning')\n"
    schema = '{"properties": {"N": {"type": "integer", "maximum": 20}}}'
    assert (
        repo.write({"ledger.yaml": ledger, "a.env": "N=99\n", "schemas/a.json": schema, "rules/own.py": module}).rules()
        == []
    )


def test_a_server_is_refused_on_the_waiver_of_a_guard_with_no_figure(repo):
    assert guarded(repo, 'svc.MODE == "safe"', ", server: svc").rules() == ["fits", "waiver-invalid"]


def test_a_size_that_is_advised_keeps_its_decimals(repo):
    remedies = {
        finding["rule"]: finding["remedy"] for finding in guarded(repo, "400 MiB / 3 <= 100 MiB", "").findings()
    }
    assert remedies["waiver-invalid"] == "add `up_to: 33.3334 MiB`"


def test_a_fix_may_use_all_that_the_larger_of_two_waivers_accepts(repo):
    waive(repo, "{rule: fits, reason: r, up_to: 10 MiB}\n  - {rule: fits, reason: r, up_to: 50 MiB}")
    finding, spare = repo.edit("ledger.yaml", "waivers:", "  large: svc.USED_MIB >= 140 MiB\nwaivers:").findings()
    assert finding["fixes"] == [{"knob": "USED_MIB", "value": "140"}]
    assert (spare["rule"], spare["line"]) == ("waiver-unused", 7)


def test_a_second_waiver_of_a_finding_is_unused(repo, rule):
    waivers = f"[{{rule: {rule}, reason: all}}, {{rule: {rule}, reason: one, server: s}}]"
    ledger = f"version: 1\nsources:\n  s: {{file: compose.yaml, server: llm}}\nwaivers: {waivers}\n"
    assert repo.write({"ledger.yaml": ledger}).rules() == ["waiver-unused"]


IDLE = "# pinledger: waive flag-unknown because r\n"
SOUND = "services:\n  llm:\n    image: vllm/vllm-openai:v0.22.0\n    command: ${MODEL}\n"


@pytest.mark.parametrize(
    ("name", "text", "rules"),
    [
        (".env", "MODEL=org/m\n", ["waiver-unused"]),
        ("compose.override.yaml", "services: {llm: {restart: always}}\n", ["waiver-unused"]),
        ("ledger.yaml", "version: 1\nguards: {g: 1 < 2}\n", ["waiver-unused"]),
        ("web/compose.yaml", "services: {web: {image: nginx}}\n", ["waiver-unused"]),
        ("chart/templates/job.yaml", "name: {{ .Release.Name }}\n", []),
        ("write.sh", "cat > out.yaml <<EOF\nname: a\nEOF\n", []),
        ("notes.md", "", []),
    ],
)
def test_an_unused_comment_is_found_in_any_deployment_file_but_a_template(repo, name, text, rules):
    assert repo.write({"compose.yaml": SOUND, ".env": "MODEL=org/m\n", name: IDLE + text}).rules() == rules


def test_a_comment_is_unused_if_the_ledger_already_waives_its_finding(repo, rule):
    compose = (
        COMPOSE % f"    # pinledger: waive {rule} because r\n"
        + "  other: {image: 'vllm/vllm-openai:v0.22.0', command: m}\n"
    )
    ledger = f"version: 1\nsources:\n  s: {{file: compose.yaml, server: llm}}\nwaivers: [{{rule: {rule}, reason: r}}]\n"
    (finding,) = repo.write({"compose.yaml": compose, "ledger.yaml": ledger}).findings()
    assert (finding["rule"], finding["path"]) == ("waiver-unused", "compose.yaml")


def test_a_second_comment_over_a_finding_is_unused(repo, rule):
    comment = f"# pinledger: waive {rule} because r\n"
    (finding,) = repo.write({"compose.yaml": comment + COMPOSE % f"    {comment}"}).findings()
    assert (finding["rule"], finding["line"]) == ("waiver-unused", 1)


@pytest.mark.parametrize(
    ("rule", "files"),
    [
        (
            "small",
            {
                "rules/own.py": "def build(ledger, given): ledger.guard('small', ledger.formula('3 GiB <= 1 GiB'), severity='warning')"
            },
        ),
        ("ttm-leaves-no-room", {"rules/own.py": "def build(ledger, given): pass", "grub": "ttm.pages_limit=32505856"}),
    ],
)
def test_a_waiver_that_a_warning_has_outgrown_is_an_error_whose_remedy_works(repo, rule, files):
    host = "sources: {grub: grub}\nhost: {ram: 125 GiB, kernel: grub}"
    ledger = f"version: 1\n{host}\nrules: [own]\nwaivers: [{{rule: {rule}, reason: r, up_to: 1 GiB}}]"
    repo.write({"ledger.yaml": ledger, "grub": "ttm.pages_limit=25165824", **files})
    (remedy,) = [finding["remedy"] for finding in repo.findings() if finding["rule"] == "waiver-unused"]
    assert repo.edit("ledger.yaml", "up_to: 1 GiB", remedy.split("`")[1]).rules() == []
