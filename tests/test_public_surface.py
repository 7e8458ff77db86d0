"""The names that programs were written against. Add to public_surface.json with a release, and never take from it."""

import argparse
import inspect
import json
from pathlib import Path

import pytest

from pinledger import api, testing
from pinledger.commands.parser import build_parser
from pinledger.rules.catalogue import RULES

PROMISED = json.loads(Path(__file__).with_name("public_surface.json").read_text())
MODULES = {"api": api, "testing": testing}
RULE_MODULE = """
    from pinledger.api import RuleParameters

    class Parameters(RuleParameters):
        pass

    def build(ledger, given):
        (entry,) = ledger.entries("svc.SIZE_MIB")
        (knob,) = ledger.inputs(entry.formula)
        quantity = ledger.evaluate(entry.formula)
        handed_out = dict(entry=entry, span=entry.span, input=knob, quantity=quantity, unit=quantity.unit)
        lost = [f"{kind}.{name}" for kind, names in PROMISED.items() for name in names if not hasattr(handed_out[kind], name)]
        ledger.guard("members-are-kept", not lost, message=" ".join(lost))
"""


def lookup(path):
    module, *names = path.split(".")
    found = MODULES[module]
    for name in names:
        found = getattr(found, name)
    return found


def parameters(function):
    """Each parameter as in a signature: `*rest`, `*, keyword`, and `optional=`."""
    marks = {inspect.Parameter.VAR_POSITIONAL: "*", inspect.Parameter.KEYWORD_ONLY: "*, "}
    return [
        f"{marks.get(one.kind, '')}{one.name}{'' if one.default is one.empty else '='}"
        for one in inspect.signature(function).parameters.values()
    ]


def command_line():
    """Each command's flags and positional arguments, with their choices."""
    parser = build_parser()
    (commands,) = [action for action in parser._actions if isinstance(action, argparse._SubParsersAction)]
    return {
        command: {
            name: list(action.choices or ())
            for action in one._actions
            for name in action.option_strings or [action.metavar]
        }
        for command, one in {"": parser, **commands.choices}.items()
    }


@pytest.mark.parametrize("module", MODULES)
def test_the_exported_names_are_exactly_those_promised(module):
    assert sorted(MODULES[module].__all__) == PROMISED["names"][module]
    assert all(hasattr(MODULES[module], name) for name in PROMISED["names"][module])


@pytest.mark.parametrize(("path", "promised"), PROMISED["signatures"].items(), ids=PROMISED["signatures"])
def test_a_call_that_worked_still_works(path, promised):
    now = parameters(lookup(path))
    in_order = [name for name in promised if not name.startswith("*, ")]
    assert now[: len(in_order)] == in_order
    assert set(promised) <= set(now)
    assert all(name.endswith("=") for name in set(now) - set(promised))


def test_what_a_rule_module_is_handed_keeps_its_members(repo):
    repo.write(
        {
            "service.env": "SIZE_MIB=1",
            "ledger.yaml": "version: 1\nsources: {svc: service.env}\nrules: [{use: members}]",
            "rules/members.py": f"{RULE_MODULE}\n    PROMISED = {PROMISED['members']!r}\n",
        }
    )
    checked = testing.check_ledger(repo.root / "ledger.yaml")
    assert checked.verdicts == {"members-are-kept": "holds"}, checked.text


@pytest.mark.parametrize("command", PROMISED["commands"])
def test_a_command_keeps_its_flags_and_their_choices(command):
    now = command_line()[command]
    for name, choices in PROMISED["commands"][command].items():
        assert set(choices) <= set(now[name]), name


def test_the_pytest_plugin_keeps_its_flags(pytester):
    shown = pytester.runpytest_subprocess("--ledger", "--help").stdout.str().split()
    assert set(PROMISED["pytest"]) <= set(shown)


def test_every_rule_id_is_kept():
    assert set(PROMISED["rules"]) <= set(RULES)
