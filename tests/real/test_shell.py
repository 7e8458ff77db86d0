"""The shell samples, run by the real bash."""

import shutil
import subprocess

import pytest
from shell_samples import ARGUMENTS

pytestmark = pytest.mark.real


@pytest.mark.parametrize(("source", "expected"), ARGUMENTS)
def test_bash_passes_the_stated_arguments(source, expected, tmp_path):
    bash = shutil.which("bash")
    assert bash, "bash is not on PATH"
    script = f"app() {{ printf '%s\\0' \"$@\"; }}\n{source}"
    done = subprocess.run([bash, "-c", script], cwd=tmp_path, env={}, capture_output=True, text=True, check=True)
    assert done.stdout.split("\0")[:-1] == expected
