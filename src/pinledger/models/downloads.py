"""Reads the plain commands that download a model: `hf download`, curl, wget and `git clone`."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase

from msgspec import Struct

from pinledger.core.text import Text
from pinledger.models.keys import HUB, HubKey, key_inside, remote_key

_UNFINISHED = re.compile(r"\.(?:tmp|part|partial|download)\Z")
_HF_VALUED = (
    "--revision",
    "--local-dir",
    "--repo-type",
    "--type",
    "--cache-dir",
    "--token",
    "--max-workers",
    "--format",
)
_HF_LISTS = ("--include", "--exclude")


class Download(Struct, frozen=True):
    key: str
    """Where it comes from, as a key of the lock."""
    target: Text
    """The file or folder that is written, as the command sees it."""
    files: tuple[str, ...] = ()
    """Patterns for the files that are fetched into a folder. With none, all are."""

    def key_of(self, inside: str) -> str | None:
        """Return the key of what this puts at the path `inside` its target, which is "" for the target itself."""
        if not inside:
            return self.key
        patterns = (f"{pattern}*" if pattern.endswith("/") else pattern for pattern in self.files or ("*",))
        is_fetched = any(fnmatchcase(inside, pattern) or pattern.startswith(f"{inside}/") for pattern in patterns)
        return key_inside(self.key, inside) if is_fetched else None


def downloads_in(argv: Sequence[Text]) -> list[Download]:
    """Return what a command downloads to a place that it names. The program may follow a launcher such as `uvx`."""
    for index, word in enumerate(argv):
        if reader := _READERS.get(re.split("[/.]", word.value)[-1]):
            return list(reader(argv[index + 1 :]))
    return []


def _split(words: Sequence[Text], valued: Sequence[str], lists: Sequence[str] = ()) -> list[tuple[str, Text]]:
    """Return each option in `valued` or `lists` with its value, and every other word with an empty name."""
    found, option = [], ""
    for word in words:
        name, equals, _ = word.value.partition("=")
        # Short options may be run together, as in `-fsSLo FILE`.
        name = f"-{name[-1]}" if re.fullmatch(r"-[A-Za-z#]+", word.value) else name
        if name in (*valued, *lists) and equals:
            found.append((name, word[len(name) + 1 :]))
        elif name in (*valued, *lists):
            option = name
        elif word.value.startswith("-"):
            found.append(("", word))
            option = ""
        else:
            found.append((option, word))
            option = option if option in lists else ""
    return found


def _hf(words: Sequence[Text]) -> Iterator[Download]:
    given = _split(words, (*_HF_VALUED, "--local-dir-use-symlinks"), _HF_LISTS)
    options, plain = dict(given), [word for name, word in given if not name and not word.value.startswith("-")]
    kind, revision = options.get("--repo-type") or options.get("--type"), options.get("--revision")
    if (
        len(plain) < 2
        or plain[0].value != "download"
        or "--local-dir" not in options
        or (kind and kind.value != "model")
    ):
        return
    key = HubKey.parse(HUB + plain[1].value.removeprefix(HUB))
    if key and not plain[1].unknown and not (revision and revision.unknown):
        files = (word.value for word in plain[2:] or [word for name, word in given if name == "--include"])
        yield Download(
            str(HubKey(key.repo, revision.value if revision else key.revision)), options["--local-dir"], tuple(files)
        )


def _url_to_file(
    words: Sequence[Text], file_options: tuple[str, ...], folder_options: tuple[str, ...]
) -> Iterator[Download]:
    given = _split(words, (*file_options, *folder_options))
    urls = [word for name, word in given if not name and re.match("https?://", word.value)]
    files = [word for name, word in given if name in file_options]
    folder = next((word for name, word in given if name in folder_options), None)
    for index, url in enumerate(urls):
        address = url[: len(url.value.partition("?")[0])]
        if not address.unknown and (key := remote_key(address.value)):
            target = files[index] if index < len(files) else Text.placed(posixpath.basename(address.value), url.span)
            if unfinished := _UNFINISHED.search(target.value):  # it is renamed once it is whole
                target = target[: unfinished.start()]
            is_inside = folder is not None and not target.value.startswith("/")
            yield Download(key, folder + Text.placed("/", url.span) + target if folder and is_inside else target)


def _git(words: Sequence[Text]) -> Iterator[Download]:
    given = _split(words, ("--depth", "--branch", "-b", "--filter", "-c"))
    plain = [word for name, word in given if not name and not word.value.startswith("-")]
    branch = next((word.value for name, word in given if name in ("--branch", "-b")), "")
    if len(plain) > 1 and plain[0].value == "clone" and (key := HubKey.parse(remote_key(plain[1].value) or "")):
        repo = key.repo.removesuffix(".git")
        target = plain[2] if len(plain) > 2 else Text.placed(posixpath.basename(repo), plain[1].span)
        yield Download(str(HubKey(repo, branch)), target)


_READERS: dict[str, Callable[[Sequence[Text]], Iterator[Download]]] = {
    **dict.fromkeys(("hf", "huggingface-cli", "huggingface_cli"), _hf),
    "curl": lambda words: _url_to_file(words, ("-o", "--output"), ("--output-dir",)),
    "wget": lambda words: _url_to_file(words, ("-O", "--output-document"), ("-P", "--directory-prefix")),
    "git": _git,
}
