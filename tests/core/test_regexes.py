import gc
import re

from pinledger.checking.catalogue import all_rules
from pinledger.core.regexes import regex


def test_a_pattern_keeps_its_flags_and_methods():
    word = regex("a(?P<rest>b+)", re.IGNORECASE)
    assert (word.pattern, word.fullmatch("ABB")["rest"], word.sub("-", "xab")) == ("a(?P<rest>b+)", "BB", "x-")


def test_every_pattern_in_the_package_compiles():
    all_rules()  # imports every module
    patterns = [found for found in gc.get_objects() if type(found) is type(regex(""))]
    assert len(patterns) > 300
    assert all(pattern.groups >= 0 for pattern in patterns)
