"""The Nix samples, evaluated by the real Nix."""

import json
import os
import subprocess

import pytest
from nix_samples import STRINGS

pytestmark = pytest.mark.real


@pytest.mark.parametrize(("source", "expected"), STRINGS)
def test_nix_gives_the_stated_string(source, expected, tmp_path):
    (tmp_path / "a.nix").write_bytes(source.encode())
    env = {
        "PATH": os.environ["PATH"],
        "NIX_STATE_DIR": str(tmp_path / "state"),
        "NIX_STORE_DIR": str(tmp_path / "store"),
    }
    command = ["nix-instantiate", "--eval", "--strict", "--json", "a.nix"]
    assert (
        json.loads(subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, check=True).stdout) == expected
    )
