"""Fetches the Python source of an engine's release from its wheel. Nothing in it is run."""

from __future__ import annotations

import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

PACKAGES = ("vllm", "sglang")
PLATFORMS = ("manylinux1", "manylinux2014", *(f"manylinux_2_{glibc}" for glibc in range(24, 40)))


def unpack(package: str, release: str, target: Path) -> None:
    """Download a release with pip, and keep its .py files in `target`."""
    with tempfile.TemporaryDirectory() as scratch:
        pip = [sys.executable, "-m", "pip", "download", "--no-deps", "--only-binary=:all:", "--python-version=3.12"]
        platforms = [f"--platform={platform}_x86_64" for platform in PLATFORMS]
        subprocess.run([*pip, *platforms, f"--dest={scratch}", f"{package}=={release}"], check=True)
        with zipfile.ZipFile(next(Path(scratch).glob("*.whl"))) as wheel:
            wheel.extractall(target, [name for name in wheel.namelist() if name.endswith(".py")])
