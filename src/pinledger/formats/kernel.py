"""Reads kernel parameters from GRUB's defaults, a bare command line or a modprobe.d file.

`module.parameter=value` is read as `module -> parameter`, and any other word as a key of its own. As in the kernel, a
dash in a name is an underscore, and the last value wins.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from pinledger.core import limits
from pinledger.core.findings import InputError
from pinledger.core.source import File, Span
from pinledger.core.text import Text
from pinledger.formats.document import SYNTAX, Mapping, Scalar

_TTM = {"pages_limit": "pages", "page_pool_size": "pages", "dma32_pages_limit": "pages"}
PARAMETER_UNITS = {"ttm": _TTM, "amdttm": _TTM, "amdgpu": {"gttsize": "MiB"}}
KERNEL_WORDS = 10_000

_KERNEL_FILE = re.compile(
    r"(?:^|[/._-])(?:grub|cmdline)(?:[._-](?:txt|default|example))?$|\.conf$|(?:grub\.d/[^/]+|grub)\.cfg$|modprobe\.d/"
)
_MENTION = re.compile(
    r"#.*|^[ \t]*options\b.*|\b(ttm|amdttm|amdgpu)[. \t](pages_limit|page_pool_size|gttsize)(?==)", re.MULTILINE
)
_GRUB_VARIABLES = ("GRUB_CMDLINE_LINUX", "GRUB_CMDLINE_LINUX_DEFAULT")
_GRUB = re.compile(r"^[ \t]*(?:export[ \t]+)?GRUB_\w+[ \t]*\+?=", re.MULTILINE | re.IGNORECASE)
_OPTIONS = re.compile(r"^[ \t]*options[ \t]+([^\s\\]+)((?:\\\r?\n|[^\n])*+)", re.MULTILINE)
_WORD = re.compile(r'(?<!\S)#[^\n]*|((?:"[^"\n]*"?|[^\s"\\]|\\(?!\r?\n))++)')
_SYSFS_PATH = r"""["']?/sys/module/(?P<module>[\w-]{1,64})/parameters/(?P<name>\w{1,64})(?![\w/$])"""
_SYSFS_WRITES = [
    # A shell's `echo N > PATH` or `echo N | tee PATH`, then a line of tmpfiles.d.
    re.compile(r"\becho (?:-n )?(?P<value>[^>|;&\n]{1,200})(?:>|\| *(?:sudo )?tee ) *" + _SYSFS_PATH),
    re.compile(r"^w[+!-]{0,3}[ \t]+" + _SYSFS_PATH + r"(?:[ \t]+\S+){4}[ \t]+(?P<value>\S+)", re.MULTILINE),
]
_COMMENT = re.compile(r"^[ \t]*[#;].*", re.MULTILINE)
_LONE_RETURN = re.compile(r"\r[^\r\n]")
_NOT_DECIMAL = re.compile(r"0[xX][0-9a-fA-F]{1,16}|0[0-7]{1,22}")


def may_hold_kernel_parameters(path: str) -> bool:
    """Return whether a file's name is one that GRUB's defaults, a command line or modprobe's options may have."""
    return _KERNEL_FILE.search(path) is not None


def is_modprobe(file: File) -> bool:
    """Return whether the file holds modprobe options rather than a kernel command line."""
    return "modprobe.d/" in file.path or _OPTIONS.search(file.text) is not None


def sysfs_writes(file: File) -> list[re.Match[str]]:
    """Return the file's plain writes to a module's parameters, in order."""
    if "/sys/module/" not in file.text or _GRUB.search(file.text) or is_modprobe(file):
        return []
    code = _COMMENT.sub(lambda comment: " " * len(comment[0]), file.text)
    return sorted((match for pattern in _SYSFS_WRITES for match in pattern.finditer(code)), key=re.Match.start)


def is_boot_config(file: File) -> bool:
    """Return whether the file is GRUB's defaults, a modprobe.d file or one line, so that all of it is understood."""
    lines = _COMMENT.sub("", file.text).strip().splitlines()
    return bool(_GRUB.search(file.text)) or is_modprobe(file) or (len(lines) == 1 and "/sys/" not in lines[0])


def precedence(file: File) -> int:
    """Rank a file: the command line's options follow those of modprobe's files, and a write to sysfs comes last."""
    return 0 if is_modprobe(file) else 2 if sysfs_writes(file) else 1


def mentions(file: File) -> dict[tuple[str, str], Span]:
    """Return where a file spells out a TTM or GTT parameter, by module and name, whether or not it passes it on."""
    return {(match[1], match[2]): Span(file, *match.span()) for match in _MENTION.finditer(file.text) if match[1]}


def read_kernel(file: File) -> Mapping:
    """Read kernel parameters into a mapping by module. Raises InputError."""
    if lone := _LONE_RETURN.search(file.text):
        message = "lines end in a carriage return alone, which GRUB and modprobe do not take for a line end"
        raise SYNTAX.error(Span(file, *lone.span()), message, "save the file with LF line ends")
    root = Mapping({}, {}, file.start)
    for count, (module, word) in enumerate(_parameters(file)):
        if count > KERNEL_WORDS:
            raise limits.OVER_LIMIT.error(word.span, f"more than {KERNEL_WORDS:,} kernel parameters")
        _add(root, module, word)
    return root


def _parameters(file: File) -> Iterator[tuple[Text | None, Text]]:
    """Yield each word, with the module that an `options` line gives it to."""
    whole = Text.at(file.whole)
    if _GRUB.search(file.text):
        yield from ((None, word) for line in _grub_command_line(file) for word in _words(line))
    elif is_modprobe(file):
        for line in _OPTIONS.finditer(file.text):
            yield from ((whole[slice(*line.span(1))], word) for word in _words(whole[slice(*line.span(2))]))
    elif writes := sysfs_writes(file):
        for write in writes:
            module, name, value = (whole[slice(*write.span(part))] for part in ("module", "name", "value"))
            value = value.strip().strip("\\\"'")
            if any(mark in value.value for mark in "$`%"):
                value = Text.unresolved(value.span, "it is worked out when the write is made")
            yield module, Text.join((name, Text.placed("=", name.span), value))
    else:
        yield from ((None, word) for word in _words(whole))


def _grub_command_line(file: File) -> list[Text]:
    """Return the command line of a normal boot, which is both of GRUB's variables. The file is a shell script."""
    from pinledger.formats.env import read_env

    env = read_env(file, "bash")
    errors = [finding for finding in env.findings_for(_GRUB_VARIABLES) if finding.severity == "error"]
    if errors and (env.refused or "\r" not in file.text):  # to the kernel, a carriage return is a space
        raise InputError(*errors)
    return [env.values[name] for name in _GRUB_VARIABLES if name in env.values]


def _words(line: Text) -> Iterator[Text]:
    for match in _WORD.finditer(line.value):
        if match[1] == "--":
            return  # the rest is for init
        if match[1] and match[1] != "-":
            yield line[match.start() : match.end()].strip('"')


def _add(root: Mapping, module: Text | None, word: Text) -> None:
    equals = word.value.find("=")
    name = word if equals < 0 else word[:equals]
    value = word[len(word.value) :] if equals < 0 else word[equals + 1 :].strip('"')
    key = name.value.replace("-", "_")
    if name.unknown:
        return
    if module is None and "." in key:
        module, key = name[: key.index(".")], key.partition(".")[2]
    owner = root
    if module is not None:
        module_key = module.value.replace("-", "_")
        known = root.entries.get(module_key)
        owner = root.entries[module_key] = known if isinstance(known, Mapping) else Mapping({}, {}, module.span)
        root.key_spans.setdefault(module_key, module.span)
    elif isinstance(root.entries.get(key), Mapping):
        return
    scalar = owner.entries[key] = Scalar.of_text(value)
    owner.key_spans[key] = name.span
    if not value.unknown and _NOT_DECIMAL.fullmatch(value.value):
        scalar.value = int(value.value, 16 if value.value[1] in "xX" else 8)
