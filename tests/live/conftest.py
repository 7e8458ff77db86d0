import pytest
from live_samples import stand_in_machine


@pytest.fixture(autouse=True)
def machine(tmp_path):
    """No test here can reach a real docker, kubectl or systemctl."""
    with stand_in_machine(tmp_path / "machine") as machine:
        yield machine
