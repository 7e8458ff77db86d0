"""Small repositories around the figures of public reports, broken and mended. Their logs are composed."""

import json
from pathlib import Path

import pytest

CASES = json.loads(Path(__file__).with_name("incidents.json").read_text())
CAUGHT_BY = {
    "window-above-observed-pool": "window-above-pool",
    "window-above-model-limit": "window-above-model",
    "batch-below-window": "batch-too-small",
    "co-tenants-above-card": "card-over-committed",
    "ranks-do-not-divide-heads": "ranks-do-not-divide",
    "ranks-above-gpus": "ranks-above-gpus",
    "no-shared-memory": "shm-too-small",
    "host-cache-times-ranks": "host-memory-above-ram",
    "ttm-pool-above-limit": "ttm-above-limit",
    "ttm-leaves-the-host-nothing": "ttm-leaves-no-room",
    "slots-split-the-context": "client-within-window",
    "prompt-cache-above-limit": "host-memory-above-limit",
    "memory-in-millibytes": "k8s-quantity",
    "service-link-overwrites-port": "k8s-service-link",
    "comment-kept-by-systemd": "env-comment-in-value",
    "json-flag-loses-its-quotes": "value-refused",
    "flag-removed-by-image-bump": "flag-not-in-version",
    "variable-nobody-reads": "variable-unread",
    "flag-and-value-in-one-item": "argument-malformed",
    "env-file-does-not-interpolate": "compose-variable-unseen",
    "llama-reads-32k-as-32": "value-misread",
}


def deploy(repo, case, state):
    repo.write({name: text.encode() for name, text in case[state].items()})
    for source, log in case.get("observe", {}).items():
        assert repo.run("observe", source, log).code != 2
    return repo


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_the_sound_state_is_quiet(repo, case):
    assert deploy(repo, case, "good").findings() == []


@pytest.mark.parametrize("case", [case for case in CASES if "bad" in case], ids=lambda case: case["id"])
def test_the_broken_state_is_caught(repo, case):
    assert CAUGHT_BY[case["id"]] in deploy(repo, case, "bad").rules()
