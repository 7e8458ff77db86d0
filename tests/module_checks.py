"""One `check` of a ledger, in the terms that a rule module's tests ask about."""

from pinledger.check.evaluation import evaluate
from pinledger.repo.tree import WorkTree
from pinledger.repo.workspace import Workspace


class Checked:
    def __init__(self, repo):
        report = repo.json("check")
        assert [finding for finding in report["findings"] if finding["rule"] == "rule-crashed"] == []
        (ledger,) = report["ledgers"]
        self.values = {name: value["text"] for name, value in ledger["values"].items()}
        self.numbers = {name: value["low"] for name, value in ledger["values"].items()}
        self.verdicts = {name: guard["verdict"] for name, guard in ledger["guards"].items()}
        found = [f for f in report["findings"] if f["severity"] != "note" and not f["rule"].startswith("pins-")]
        self.findings = {finding["rule"]: finding for finding in found}
        self.severities = {finding["rule"]: finding["severity"] for finding in report["findings"]}
        self.errors = sorted(finding["rule"] for finding in found if finding["severity"] == "error")

    def fixes(self, rule):
        return {fix["knob"]: fix["value"] for fix in self.findings[rule]["fixes"]}

    def line(self, repo, rule):
        """The file and the text of the line that a finding points at."""
        finding = self.findings[rule]
        return finding["path"].rpartition("/")[2], repo.read(finding["path"]).splitlines()[finding["line"] - 1].strip()


def slack(repo, ledger, guard):
    """In bytes, at the low end of its range."""
    outcomes = evaluate(Workspace(WorkTree(str(repo.root))), ledger).outcomes
    return next(outcome.slack.low for outcome in outcomes if outcome.guard.id == guard)
