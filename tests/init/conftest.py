import subprocess

import pytest


@pytest.fixture(autouse=True)
def reports(monkeypatch):
    """What this machine's nvidia-smi and amd-smi print. One that is not here is not installed."""
    printed, run = {}, subprocess.run

    def stand_in(command, **options):
        if not command[0].endswith("-smi"):
            return run(command, **options)
        if command[0] not in printed:
            raise FileNotFoundError
        return subprocess.CompletedProcess(command, 0, printed[command[0]].encode())

    monkeypatch.setattr(subprocess, "run", stand_in)
    return printed
