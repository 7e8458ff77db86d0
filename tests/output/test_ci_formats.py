import json
import re
from urllib.parse import unquote
from xml.etree import ElementTree

import pytest

from pinledger.check.report import Report
from pinledger.core.findings import Finding, Label
from pinledger.core.source import File, Span
from pinledger.output import github, junit, markdown, sarif
from pinledger.output.registry import renderer
from pinledger.output.style import Style

FORMATS = ("github", "sarif", "junit", "markdown", "html")
AWKWARD_TEXT = "100% <b>&</b> {0} [a](b) ``` \r\n::error::x \x00\x1b\udcff\uffff ]]> @team"
AWKWARD_PATH = "a b/x,y:z%#\u00e9.env"
LEDGER = """
    version: 1
    sources:
      svc: service.env
    guards:
      small: svc.SLOTS <= 2
      large: svc.SLOTS >= 8
    waivers:
      - {rule: large, up_to: 4, reason: until the new card arrives}
"""


@pytest.fixture
def fallback(repo):
    return repo.copy_env("archon").edit("envs/archon/service.env", "=49152", "=50176")


@pytest.fixture
def awkward():
    span = Span(File(AWKWARD_PATH, "A=1\nB=22\n"), 6, 8)
    text = AWKWARD_TEXT
    return Report([Finding("odd", "error", text, span, text, text, [Label(span, text)], [text], guard="odd")])


@pytest.mark.parametrize("form", FORMATS)
def test_the_format_never_changes_the_exit_code(repo, form):
    def code(*arguments):
        result = repo.run("check", *arguments, "--format", form)
        assert "rule-crashed" not in result.out
        return result.code

    assert code() == 2
    repo.copy_env("archon")
    assert (code(), code("--settled"), code("absent")) == (0, 1, 2)
    repo.edit("envs/archon/service.env", "=162000", "=170000")
    assert code() == 3


@pytest.mark.parametrize("form", FORMATS)
def test_a_usage_error_is_shown(repo, form):
    assert "absent does not exist" in repo.run("check", "absent", "--format", form).out


@pytest.mark.parametrize("form", FORMATS)
def test_a_secret_on_the_line_at_fault_is_masked(repo, form):
    command = "vllm serve m --api-key hunter2hunter2 --max-model-len many"
    result = repo.write({"run.sh": f"#!/bin/sh\n{command}\n"}).run("check", "--format", form)
    assert "many" in result.out
    assert "hunter2" not in result.out


def test_annotations_are_placed_from_the_top_of_the_repository(fallback):
    lines = fallback.run("check", "--format", "github", cwd="envs").out.splitlines()
    (error,) = [line for line in lines if line.startswith("::error")]
    assert re.match(r"::error file=envs/archon/service.env,line=\d+,col=13,title=ttm-covers-pins::", error)
    assert "TTM_MIN_MIB=164000" in error
    assert sum(line.startswith("::notice ") for line in lines) == 3


def test_an_annotation_is_one_line_whatever_its_text(awkward, monkeypatch):
    monkeypatch.delenv("GITHUB_STEP_SUMMARY", raising=False)
    annotation, _tally = github.render(awkward, Style()).splitlines()
    _, command, message = annotation.split("::", 2)
    assert command == "error file=a b/x%2Cy%3Az%25#\u00e9.env,line=2,col=3,title=odd"
    assert message.startswith("100%25 <b>")
    assert unquote(message).count("\n") == 4


@pytest.mark.parametrize(("count", "annotated", "more"), [(9, 9, None), (10, 8, 2), (40, 8, 32)])
def test_findings_past_what_github_shows_are_counted_and_logged(repo, count, annotated, more):
    repo.write({f"{n}.sh": "vllm serve m --gpu-memory-utilization 90" for n in range(count)})
    lines = repo.run("check", "--format", "github").out.splitlines()
    commands = [line for line in lines if line.startswith("::")]
    assert sum(line.startswith("::error file=") for line in commands) == annotated
    assert commands[annotated:] == [
        f"::error title=pinledger::and {more} more errors; the step's log lists them all"
    ] * bool(more)
    assert all(any(re.search(rf"(0A| ){n}.sh:1", line) for line in lines) for n in range(count))


def test_each_format_that_the_command_line_offers_has_its_own_renderer(repo):
    offered = re.search(r"--format \{(.*?)\}", repo.run("check", "--help").out)[1].split(",")
    assert len({renderer(name) for name in offered}) == len(offered) > 1


def test_the_job_summary_is_appended(fallback, tmp_path, monkeypatch):
    summary = tmp_path / "summary.md"
    summary.write_text("earlier")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary))
    page = fallback.run("check", "--format", "markdown").out
    assert summary.read_text() == "earlier"
    fallback.run("check", "--format", "github")
    assert summary.read_text() == f"earlier\n{page}"


def test_a_summary_that_cannot_be_written_leaves_the_exit_code(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path))
    result = repo.copy_env("archon").run("check", "--format", "github")
    assert result.code == 0
    assert "cannot write the job summary" in result.err


def test_markdown_shows_the_failure_what_is_owed_and_each_guard(fallback):
    page = fallback.run("check", "--format", "markdown").out
    assert page.startswith("## pinledger: blocked\n")
    assert "HOST_POOL_MIB=50176" in page
    assert page.count("\n- [ ] ") == 3
    assert "| `ttm-covers-pins` | **fails, 1,896 MiB short** |" in page


def test_markdown_keeps_text_inside_its_fence(awkward):
    _, inside, after = markdown.render(awkward, Style()).split("\n````")
    assert "<b>" in inside
    assert after == "\n"


def test_markdown_stays_short_enough_to_post(awkward):
    page = markdown.render(Report(awkward.findings * 1000), Style())
    assert len(page.encode()) < 65_536
    assert page.count("\n````") % 2 == 0
    assert "left out for length" in page


def test_sarif_has_rules_related_places_and_no_result_for_a_waived_finding(repo):
    repo.write({"ledger.yaml": LEDGER, "service.env": "SLOTS=4\n", "old/ledger.pins.yaml": "version: 1\n"})
    (run,) = json.loads(repo.run("check", "--format", "sarif").out)["runs"]
    results, rules = {result["ruleId"]: result for result in run["results"]}, run["tool"]["driver"]["rules"]
    assert {id: rules[result["ruleIndex"]]["id"] for id, result in results.items()} == {id: id for id in results}
    assert "pinledger update" in rules[results["pins-orphaned"]["ruleIndex"]]["help"]["text"]
    assert all({"shortDescription", "fullDescription", "help"} <= set(rule) for rule in rules)
    assert "small" in results and "large" not in results
    (waived,) = run["invocations"][0]["toolExecutionNotifications"]
    assert (waived["level"], len(waived["locations"])) == ("note", 1)
    assert waived["message"]["text"].startswith("large is waived: until the new card arrives")
    assert run["invocations"][0]["executionSuccessful"]


def test_sarif_escapes_paths_placeholders_and_links(awkward):
    (result,) = json.loads(sarif.render(awkward, Style()))["runs"][0]["results"]
    place = result["locations"][0]["physicalLocation"]
    assert place["artifactLocation"]["uri"] == "a%20b/x%2Cy%3Az%25%23%C3%A9.env"
    assert place["region"] == {"startLine": 2, "startColumn": 3, "endLine": 2, "endColumn": 5}
    assert result["relatedLocations"][0]["physicalLocation"] == place
    assert r"{{0}} \[a\](b)" in result["message"]["text"]


def test_sarif_says_when_the_run_failed(repo):
    (run,) = json.loads(repo.run("check", "--format", "sarif").out)["runs"]
    assert run["results"] == []
    assert not run["invocations"][0]["executionSuccessful"]
    assert "no ledger" in run["invocations"][0]["toolExecutionNotifications"][0]["message"]["text"]


def test_junit_has_a_case_for_each_guard_pin_file_and_server_file(fallback):
    fallback.write({"run.sh": "#!/bin/sh\nvllm serve m\n"})
    root = ElementTree.fromstring(fallback.run("check", "--format", "junit").out)
    outcomes = {
        case.get("name"): [part.tag for part in case if part.tag != "system-out"] for case in root.iter("testcase")
    }
    assert outcomes["ttm-covers-pins"] == ["failure"]
    assert outcomes["pool-meets-order"] == outcomes["pins"] == ["skipped"]
    assert outcomes["ram-covers-pins"] == outcomes["inputs"] == outcomes["servers"] == []
    assert [root.get(count) for count in ("tests", "failures", "errors", "skipped")] == ["12", "1", "0", "4"]


def test_junit_is_valid_xml_whatever_the_text(awkward):
    failure = ElementTree.fromstring(junit.render(awkward, Style(colour=True)).encode()).find(".//failure")
    assert "<b>&</b>" in failure.text
    assert r"\x00\x1b\xff\uffff ]]>" in failure.get("message")
