import os
import stat

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pinledger.check.pins import pins_text
from pinledger.check.report import LedgerReport
from pinledger.core.findings import Finding, InputError
from pinledger.core.source import File
from pinledger.ledger.pins import format_pins, parse_pins

PINS = "ledger.pins.yaml"
LEDGER = "version: 1\nsources: {svc: a.env}\nguards:\n  small: svc.N <= 8\n"


@pytest.fixture
def pinned(repo):
    repo.write({"ledger.yaml": LEDGER, "a.env": "N=4\n"})
    assert repo.run("check").code == 3
    assert repo.run("update").code == 0
    return repo


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.dictionaries(st.text(min_size=1), st.text() | st.text(" #:'\"-[]{}&*!|>%@`,?a1"), min_size=1, max_size=3))
def test_any_text_reads_back_from_the_pin_file(lines):
    assert parse_pins(File(PINS, format_pins({"knobs": lines}))) == {"knobs": lines}


def test_pins_hold_no_places(pinned):
    pinned.write({"a.env": "# moved\n\nN=4\n", "ledger.yaml": f"# moved\n{LEDGER}"})
    assert pinned.run("check").code == 0


@pytest.mark.parametrize(("old", "new"), [("<= 8", "<= 9"), ("<=", "<"), ("small:", "tiny:")])
def test_a_changed_guard_moves_the_pins(pinned, old, new):
    assert pinned.edit("ledger.yaml", old, new).run("check").code == 3


def test_a_reformatted_pin_file_is_still_current_and_keeps_its_style(pinned):
    pinned.write({PINS: b"\xef\xbb\xbf" + pinned.read(PINS).replace(": 4", ': "4"').replace("\n", "\r\n").encode()})
    (pinned.root / PINS).chmod(0o640)
    assert pinned.run("check").code == 0
    pinned.write({"a.env": "N=5\n"}).run("update")
    text = pinned.read(PINS)
    assert text.startswith("\ufeff") and "svc.N: 5\r\n" in text and text.count("\n") == text.count("\r\n")
    assert stat.S_IMODE((pinned.root / PINS).stat().st_mode) == 0o640


@pytest.mark.parametrize("damage", ["<<<<<<< a\nx\n=======\ny\n>>>>>>> b\n", "{", "", "\0"])
def test_update_mends_a_damaged_pin_file(pinned, damage):
    good = pinned.read(PINS)
    assert pinned.write({PINS: damage}).run("check").code == 3
    pinned.run("update")
    assert pinned.read(PINS) == good


def test_a_later_releases_pins_are_left_alone(pinned):
    newer = pinned.edit(PINS, "version: 1", "version: 2").read(PINS)
    assert (pinned.run("check").code, pinned.run("update").code, pinned.read(PINS)) == (1, 1, newer)


def test_an_orphaned_pin_file_is_reported_and_update_removes_it(pinned):
    pinned.write({"old.ledger.pins.yaml": pinned.read(PINS)})
    assert [finding["rule"] for finding in pinned.json("check")["findings"]] == ["pins-orphaned"]
    assert pinned.run("update").out == "removed old.ledger.pins.yaml\n"
    assert pinned.run("check").code == 0


def test_a_failure_anywhere_keeps_every_pin_file_as_it_is(pinned):
    before = pinned.read(PINS)
    pinned.write({"a.env": "N=5\n", "b/ledger.yaml": LEDGER, "b/a.env": "N=9\n"})
    assert (pinned.run("update").code, pinned.read(PINS)) == (1, before)


def test_a_full_disk_leaves_every_file_whole(pinned, monkeypatch):
    pinned.write({"a.env": "N=5\n", "z/ledger.yaml": LEDGER, "z/a.env": "N=1\n"})
    before = {path: path.read_bytes() for path in pinned.root.rglob("*") if path.is_file()}
    room = iter([None])

    def fsync(descriptor):
        if next(room, "full"):
            raise OSError(28, os.strerror(28))

    monkeypatch.setattr(os, "fsync", fsync)
    result = pinned.run("update")
    assert (result.code, "no space left" in result.out) == (1, True)
    assert {path: path.read_bytes() for path in pinned.root.rglob("*") if path.is_file()} == before


def test_secrets_are_never_pinned(repo):
    ledger = "version: 1\nsources: {a: a.env, b: b.env}\nvalues: {copy: a.API_KEY}\nguards:\n  same: a.API_KEY == b.API_KEY\n  pin: a.DB_PASSWORD == b.DB_PASSWORD\n"
    env = "API_KEY=s3cret\nDB_PASSWORD=771177\n"
    repo.write({"ledger.yaml": ledger, "a.env": env, "b.env": env}).run("update")
    shown = repo.read(PINS) + repo.run("explain", "same", "--format", "json").out
    repo.write({"b.env": "API_KEY=s3cret2\nDB_PASSWORD=771178\n"})
    shown += (
        repo.run("check").out + repo.run("check", "--format", "json").out + repo.run("explain", "a.DB_PASSWORD").out
    )
    assert repo.rules() == ["pin", "same"]
    assert not any(secret in shown for secret in ("s3cret", "771177", "771,177", "771178", "771,178"))


def test_outdated_pins_list_each_moved_line_and_point_at_the_first(pinned):
    (finding,) = pinned.write({"a.env": "N=5\n"}).json("check")["findings"]
    assert finding["details"][:2] == ["- svc.N: 4", "+ svc.N: 5"]
    assert pinned.read(PINS).splitlines()[finding["line"] - 1].strip() == "svc.N: 4"


def test_a_new_line_has_no_old_text_and_a_condition_names_its_section(pinned):
    (finding,) = pinned.write({"ledger.yaml": f"{LEDGER}  large: svc.N >= 1\n"}).json("check")["findings"]
    assert {line[0] for line in finding["details"]} == {"+"}
    assert "+ large (conditions): svc.N >= 1" in finding["details"]


@pytest.mark.parametrize(("count", "last"), [(40, "+ f39: 1"), (41, "and 1 more")])
def test_a_long_difference_is_cut(pinned, count, last):
    facts = "".join(f"  f{index:02}: 1\n" for index in range(count))
    (finding,) = pinned.write({"ledger.yaml": f"{LEDGER}facts:\n{facts}"}).json("check")["findings"]
    assert (len(finding["details"]), finding["details"][-1]) == (count, last)


def test_a_failure_has_no_pin_text():
    with pytest.raises(InputError, match="too large"):
        pins_text(LedgerReport("ledger.yaml", findings=[Finding("small", "error", "too large", None)]))
