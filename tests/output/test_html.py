import re
from xml.etree import ElementTree

import pytest

from pinledger.check.report import GuardReport
from pinledger.core.quantities import Quantity
from pinledger.core.source import File, Span
from pinledger.formulas.explanation import Budget, Term
from pinledger.output.html.budgets import guard_html
from pinledger.output.style import Style

ENV = "envs/archon/service.env"


def body(page):
    """The body closes every element, so it parses as XML."""
    return ElementTree.fromstring(page[page.index("<main>") : page.index("</html>")])


def classed(element, name):
    return [part for part in element.iter() if name in part.get("class", "").split()]


def text(element):
    return "".join(element.itertext())


def guard(page, id):
    (found,) = [part for part in classed(body(page), "guard") if part.find("h4/code").text == id]
    return found


def percent(element, side):
    return float(re.search(rf"{side}:([\d.]+)%", element.get("style"))[1])


def term(name, number, **more):
    return Term(name, str(number), Quantity.of(number), more.pop("kind", "value"), **more)


def test_a_failing_budget_runs_past_its_limit(repo):
    page = repo.copy_env("archon").edit(ENV, "=49152", "=50176").run("check", "--format", "html").out
    drawn = guard(page, "ttm-covers-pins")
    widths = [percent(segment, "width") for segment in classed(drawn, "segment")]
    assert widths == pytest.approx([100 * mib / 163_896 for mib in (100_352, 48_824, 8192, 2048, 4480)], abs=0.001)
    assert percent(classed(drawn, "overrun")[0], "left") == pytest.approx(100 * 162_000 / 163_896, abs=0.001)
    assert "TTM_MIN_MIB=162000" in text(drawn)
    assert not classed(guard(page, "ram-covers-pins"), "overrun")
    assert len(classed(body(page), "checklist")[0]) == 3


def test_before_and_after_share_one_scale(repo):
    repo.copy_env("archon")
    now = repo.read(ENV)
    repo.edit(ENV, "SEQS=4", "SEQS=2").edit(ENV, "=49152", "=44928").edit(ENV, "=162000", "=150000").commit()
    result = repo.write({ENV: now}).run("diff", "HEAD", "--format", "html")
    before, after = guard(result.out, "ttm-covers-pins").findall("figure")
    assert result.code == 0
    assert "fails, 1,160 MiB short" in text(before)
    assert "holds, 152 MiB spare" in text(after)
    limits = [percent(classed(bar, "limit")[0], "left") for bar in (before, after)]
    assert limits == pytest.approx([100 * 150 / 162, 100], abs=0.001)
    assert "pinledger set" in text(body(result.out))
    assert "ram-covers-ttm-target" not in result.out


def test_text_stays_text_and_nothing_is_fetched(repo):
    ledger = """
        version: 1
        sources:
          svc: "<i>.env"
        guards:
          small: {that: svc.N <= 2, message: "<script>x</script> \\" onclick=\\"x"}
    """
    page = repo.write({"ledger.yaml": ledger, "<i>.env": "N=4\n"}).run("check", "--format", "html").out
    assert "<script>x</script>" in text(body(page))
    assert "<i>.env:1" in text(body(page))
    assert not re.search(r"<script|<i>|<link|<img|url\(|@import|https?:", page)


def test_a_term_keeps_its_letter_when_another_goes():
    def state(*terms):
        return GuardReport("holds", "holds", Budget(term("all", 3), list(terms), term("limit", 10)))

    states = {"Before": state(term("gone", 1), term("kept", 2)), "After": state(term("kept", 2), term("kept", 2))}
    drawn = ElementTree.fromstring(guard_html("g", states, Style()))
    assert [[text(part) for part in classed(bar, "segment")] for bar in drawn.iter("figure")] == [
        ["C", "A"],
        ["A", "B"],
    ]


def test_a_derived_term_leads_to_its_knob():
    knob = term("svc.POOL", 4, kind="knob", span=Span(File("service.env", "\nPOOL=4\n"), 6, 7))
    doubled = term("pinned", 8, formula="ranks * svc.POOL", children=[term("ranks", 2, kind="fact"), knob])
    state = GuardReport("holds", "holds", Budget(doubled, [doubled], term("limit", 10)))
    row = ElementTree.fromstring(guard_html("g", {"": state}, Style())).find(".//details")
    assert "service.env:2" in text(row.find("summary"))
    assert row.find(".//mark").text == "4"


def test_the_terms_of_a_rule_module_lead_to_their_knobs_and_facts(repo):
    page = repo.copy_env("archon").run("check", "--format", "html").out
    rows = {row.find("summary//code").text: row for row in guard(page, "ttm-covers-pins").iter("details")}
    assert [mark.text for mark in rows["pin.host_pool"].iter("mark")] == ["49152", "2"]
    assert [mark.text for mark in rows["pin.ple"].iter("mark")] == ["48824 MiB"]
    assert ENV in text(rows["pin.host_pool"].find("summary"))


def test_a_budget_of_nothing_is_drawn():
    state = GuardReport("holds", "holds, equal", Budget(term("a", 0), [term("a", 0)], term("limit", 0)))
    assert "0 against a limit of 0" in guard_html("g", {"": state}, Style())
