"""Reads a manifest's entries through the key names that the ledger gives."""

from pinledger.api import Builder, Entry, Formula, Quantity, RuleParameters, Unknown


class ManifestEntry:
    """One entry of a manifest, whose fields are found under the configured keys."""

    def __init__(self, ledger: Builder, entry: Entry, keys: RuleParameters, unit: str | None) -> None:
        self.ledger = ledger
        self.entry = entry
        self._keys = keys
        self._unit = unit

    def find(self, field: str) -> Entry | None:
        found = [below for key in getattr(self._keys, field) if (below := _below(self.entry, key)) is not None]
        if len(found) > 1:
            self.ledger.refuse(f"{found[0].name} and {found[1].name} exclude each other", "keep one", found[1])
        return found[0] if found else None

    def words(self, field: str) -> list[str]:
        """Return the field's word, or its list of words."""
        found = self.find(field)
        if found is None or (found.text is None and not found.keys() and field == "groups"):
            return []
        words = [(item.text or "").strip() for item in found.items() or [found]]
        if not all(words):
            self.ledger.refuse(f"{found.name} is blank, or is not text", "fill it in, or remove it", found)
        if len(set(words)) < len(words) and field != "groups":
            self.ledger.refuse(f"{found.name} repeats an item", "list each once", found)
        return words

    def word(self, field: str) -> str:
        words = self.words(field)
        if len(words) > 1:
            self.ledger.refuse(f"{self.entry.name} has a list for its {field}", "give one word", self.find(field))
        return words[0] if words else ""

    def name(self) -> str:
        """Return the entry's name field, or else its key in a mapping."""
        key = self.entry.steps[-1]
        name = self.word("name") or (key if isinstance(key, str) else "")
        return name or self.ledger.refuse(f"{self.entry.name} has no name", self.remedy("name"), self.entry)

    def size(self, field: str, may_be_zero: bool = False) -> Formula | None:
        """Return the field as a size, and refuse one that is negative or has no unit."""
        found = self.find(field)
        if found is None:
            return None
        value = None if found.keys() else self.ledger.evaluate(found.formula)
        if isinstance(value, Unknown):
            return found.formula
        if not isinstance(value, Quantity) or value.low < 0 or not (value.low or may_be_zero):
            least = "of zero or more" if may_be_zero else "above zero"
            self.ledger.refuse(f"{found.name} must be a size {least}", "write it as a number", found)
        if value.unit.name or not value.high:
            return found.formula
        if self._unit is None:
            self.ledger.refuse(f"{found.name} has no unit", "give the module `unit: MiB`, or whichever it is", found)
        return found.formula * Quantity.of(1, self._unit)

    def remedy(self, field: str) -> str:
        return f"add {getattr(self._keys, field)[0]}, or give the module the key that holds the {field}"


def read_entries(ledger: Builder, path: Formula | str, keys: RuleParameters, unit: str | None) -> list[ManifestEntry]:
    """Return the entries at `path`.

    A key that the ledger names and no entry has is refused, since a misspelt one would switch a check off.
    """
    entries = ledger.entries(path)
    if not str(path).endswith("[*]"):
        entries = [item for entry in entries for item in entry.items()]
    rows = [ManifestEntry(ledger, entry, keys, unit) for entry in entries]
    for field in sorted(keys.model_fields_set):
        if (names := getattr(keys, field)) and not any(row.find(field) for row in rows):
            ledger.refuse(f"nothing in {path} has the key {' or '.join(names)}", f"correct the key given for {field}")
    return rows


def _below(entry: Entry, key: str) -> Entry | None:
    """Return the entry at a dotted key, which may hold dots of its own as `nvidia.com/gpumem` does."""
    if (whole := entry.get(key)) is not None:
        return whole
    first, dot, rest = key.partition(".")
    inner = entry.get(first) if dot else None
    return None if inner is None else _below(inner, rest)
