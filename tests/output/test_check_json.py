"""The whole of what `check --format json` prints for one failing guard."""

LEDGER = "version: 1\nsources: {svc: service.env}\nguards:\n  fits: 2 * svc.POOL_MIB <= 8 GiB\n"


def test_a_failing_guard_has_its_place_its_fix_and_its_values_in_bytes(repo):
    printed = repo.write({"service.env": "POOL_MIB=5000\n", "ledger.yaml": LEDGER}).json("check")
    finding = {
        "rule": "fits",
        "severity": "error",
        "message": "`2 * svc.POOL_MIB` is 1,808 MiB above 8 GiB",
        "path": "service.env",
        "line": 1,
        "column": 10,
        "ledger": "ledger.yaml",
        "guard": "fits",
        "server": None,
        "details": ["2 * svc.POOL_MIB = 2 * 5,000 MiB = 10,000 MiB"],
        "remedy": "",
        "fixes": [{"knob": "POOL_MIB", "value": "4096"}],
    }
    ledger = {
        "path": "ledger.yaml",
        "values": {"svc.POOL_MIB": {"low": 5000 * 2**20, "high": 5000 * 2**20, "text": "5,000 MiB"}},
        "guards": {"fits": {"verdict": "fails", "text": "fails, 1,808 MiB short"}},
    }
    counts = dict.fromkeys(("read", "unread", "with_model", "with_card", "with_clients"), 0)
    coverage = counts | {"command": None}
    assert printed == {"version": 1, "findings": [finding], "ledgers": [ledger], "waived": [], "coverage": coverage}
