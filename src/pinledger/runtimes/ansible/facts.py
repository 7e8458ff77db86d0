"""The variables that tasks set while a playbook runs. Each is worked out only if something uses it."""

from __future__ import annotations

import posixpath
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from msgspec.structs import replace

from pinledger.formats.jinja.values import JinjaUnknown
from pinledger.runtimes.ansible.tasks import FREE_FORM, Step, constant
from pinledger.runtimes.ansible.variable_files import files_below, layer_of, missing_layer
from pinledger.runtimes.ansible.variables import Binding, VariableLayer


def set_by(step: Step) -> dict[str, Binding]:
    """Return the variables of a `set_fact`."""
    return {name: cache(partial(_fact, step, name)) for name in step.task.arguments if name != "cacheable"}


def _fact(step: Step, name: str) -> Any:
    def after_every_turn() -> Any:
        latest: Callable[[], Any] = partial(step.scope.variable, name)
        for turn in step.turns():
            turn = replace(turn, scope=turn.scope.under({name: latest}))
            if turn.runs():
                latest = constant(turn.scope.value(step.task.arguments[name], name))
        return latest()

    return step.scope.settled(name, after_every_turn)


def included_by(step: Step) -> list[VariableLayer]:
    """Return the variables of an `include_vars`, with the file that wins first."""
    workspace = step.scope.workspace
    verdict = step.verdict() if step.loop is None else None
    if verdict is False:
        return []
    name = step.settled("file", FREE_FORM)
    if (path := step.scope.find("vars", name)) is not None:
        layers = [layer_of(workspace, path)]
    elif isinstance(name, str):
        # A file that is loaded only if it exists holds one site's own changes.
        layers = [missing_layer(workspace, name, step.scope.folders[-1], step.task.span)] if verdict else []
    else:
        # It is chosen by a fact or a lookup, and so may be any of the role's or the playbook's.
        paths = (p for folder in step.scope.folders for p in files_below(workspace, posixpath.join(folder, "vars")))
        layers = [layer_of(workspace, path) for path in paths if not path.endswith(("/main.yml", "/main.yaml"))]
        verdict = None
    if isinstance(under := step.settled("name"), str):
        return [VariableLayer({under: partial(JinjaUnknown.named, under, "include_vars gathers it from files")})]
    if verdict:
        return layers
    why = "include_vars may set it, depending on what is only known while the playbook runs"
    return [VariableLayer({key: partial(JinjaUnknown.named, key, why) for layer in layers for key in layer.values})]
