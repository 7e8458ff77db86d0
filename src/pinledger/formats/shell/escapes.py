"""Decodes C-style escapes, as in `$'...'`."""

import re

C_ESCAPE = re.compile(r"""\\(?:[abeEfnrtv\\'"?]|[0-7]{1,3}|x[0-9a-fA-F]{1,2}|u[0-9a-fA-F]{1,4}|U000[0-9a-fA-F]{5})""")
_NAMED = dict(zip("abeEfnrtv", "\a\b\x1b\x1b\f\n\r\t\v", strict=True))


def decode_escape(match: re.Match[str]) -> str:
    """Return the text that a match of `C_ESCAPE` stands for."""
    kind, digits = match[0][1], match[0][2:]
    if kind in "xuU":
        return chr(int(digits, 16))
    return chr(int(kind + digits, 8)) if kind.isdigit() else _NAMED.get(kind, kind)
