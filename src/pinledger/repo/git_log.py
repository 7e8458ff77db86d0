"""Lists the commits of a range, with the files that each one changes."""

from __future__ import annotations

from msgspec import Struct

from pinledger.repo.git import NO_REVISION, SUBMODULE_MODE, GitError, Repository, refuse_option, run_git
from pinledger.repo.git_tree import LINK_MODE

_FORMAT = "%x00%x01%H%x00%P%x00%cs%x00%s"
_ABSENT_OR_SUBMODULE = ("000000", SUBMODULE_MODE)


class Commit(Struct):
    id: str
    parent: str | None
    date: str
    subject: str
    changes: dict[str, list[str]]
    """The ids of each changed file's content, before and after, where it has any."""
    moves_links: bool = False
    """Whether it adds, changes or removes a symbolic link or a submodule."""


def commits_in(repository: Repository, span: str) -> list[Commit]:
    """Return the commits of a range, oldest first, along first parents: the states that the branch itself went through.

    Raises InputError.
    """
    refuse_option(span)
    try:
        run_git(repository.root, "rev-list", "--max-count=1", span, "--")
    except GitError:
        raise repository.unknown(span) from None
    options = ("--first-parent", "-m", "--root", "--reverse", "--raw", "--no-abbrev", "--no-renames", "--no-color")
    log = repository.ask("-c", "log.showSignature=false", "log", *options, "-z", f"--format={_FORMAT}", span, "--")
    commits: list[Commit] = []
    fields = iter(log.split("\0"))
    for field in fields:
        if field.startswith("\x01"):
            parents, date, subject = next(fields), next(fields), next(fields)
            commits.append(Commit(field[1:], parents.partition(" ")[0] or None, date, subject, {}))
        elif field.lstrip("\n").startswith(":"):
            old_mode, new_mode, old, new, _ = field.lstrip("\n:").split()
            sides = ((old_mode, old), (new_mode, new))
            commits[-1].changes[next(fields)] = [blob for mode, blob in sides if mode not in _ABSENT_OR_SUBMODULE]
            commits[-1].moves_links |= any(mode in (LINK_MODE, SUBMODULE_MODE) for mode, _ in sides)
    if not commits:
        raise NO_REVISION.error(None, f"{span} holds no commit", "write the older end first, as in main~200..main")
    return commits
