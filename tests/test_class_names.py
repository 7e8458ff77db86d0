"""A class name has one meaning throughout the source."""

import re
from collections import Counter
from pathlib import Path

SOURCE = Path(__file__).parent.parent / "src"


def test_no_two_public_classes_share_a_name():
    texts = (path.read_text(encoding="utf-8") for path in SOURCE.rglob("*.py"))
    counts = Counter(name for text in texts for name in re.findall(r"(?m)^class ([A-Z]\w*)", text))
    # Each rule module must give this name to the model of its `with:`.
    assert {name for name, count in counts.items() if count > 1} == {"Parameters"}
