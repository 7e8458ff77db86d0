"""Asks git about the repository. It only reads, and never fetches."""

from __future__ import annotations

import contextlib
import errno
import os
import subprocess
import weakref
from functools import cached_property

from pinledger.core import limits
from pinledger.core.findings import InputError, Rule

NO_REVISION = Rule(
    "revision-unreadable",
    "error",
    "A commit that the command names cannot be read: it is misspelt, has not been fetched, or there is no repository.",
    "name a branch, a tag or a commit of this repository",
)
GIT_UNAVAILABLE = Rule(
    "git-unavailable",
    "error",
    "Git is missing or refuses this work tree, so some committed files could have been passed over.",
    "repair the clone until `git status` works in it",
)
_REMEDIES = {
    "git could not be run": "install git, and put it on PATH",
    "dubious ownership": 'if you trust its owner, run `git config --global --add safe.directory "$PWD"` at its top',
}
SUBMODULE_MODE = "160000"
_KEPT_BYTES = 64 * 2**20
DEEPEN = "run `git fetch --unshallow`, or check out with `fetch-depth: 0` (GitHub, Forgejo) or `GIT_DEPTH: 0` (GitLab)"
# A hook sets these, and they would point git at something other than the root that is asked about.
_HOOK_VARIABLES = ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE")


class GitError(Exception):
    """Raised when git is missing or refuses. The message is fit to print."""


def _command(root: str, *arguments: str) -> list[str]:
    return ["git", "-C", root, "-c", "core.fsmonitor=false", *arguments]


def _environment(root: str) -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if name not in _HOOK_VARIABLES}
    # Git would otherwise pass over a damaged .git, and answer for a repository further up.
    kept["GIT_CEILING_DIRECTORIES"] = os.path.dirname(os.path.abspath(root))
    # With no protocol allowed, a partial clone cannot fetch the objects that it lacks.
    return kept | {"LC_ALL": "C", "GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1"}


def run_git(root: str, *arguments: str) -> bytes:
    """Run git in `root` and return its output. Raises GitError."""
    try:
        done = subprocess.run(
            _command(root, *arguments), capture_output=True, stdin=subprocess.DEVNULL, env=_environment(root)
        )
    except OSError as error:
        raise GitError(f"git could not be run: {error.strerror}") from None
    if done.returncode:
        raise GitError(done.stderr.decode(errors="replace").strip().removeprefix("fatal: ").partition("\n")[0])
    return done.stdout


def tracked_paths(root: str) -> dict[str, str]:
    """Return git's mode for each path that it tracks, which is none outside a git repository.

    Raises InputError if `root` is a work tree and git cannot answer.
    """
    if not os.path.lexists(os.path.join(root, ".git")):
        return {}
    try:
        entries = os.fsdecode(run_git(root, "ls-files", "--stage", "-z")).split("\0")[:-1]
    except GitError as error:
        message = f"cannot ask git which files are committed: {error}"
        raise GIT_UNAVAILABLE.error(None, message, _remedy_for(error)) from None
    return {entry.partition("\t")[2]: entry[:6] for entry in entries}


def _remedy_for(error: GitError) -> str:
    return next((remedy for cause, remedy in _REMEDIES.items() if cause in str(error)), "")


class Repository:
    """The history of the work tree at `root`. Where git cannot answer, it raises InputError."""

    def __init__(self, root: str) -> None:
        if not os.path.lexists(os.path.join(root, ".git")):
            raise NO_REVISION.error(None, "this folder is not in a git repository", "run it in a git clone")
        self.root = root
        self._submodules: dict[str, Repository] = {}
        self._blobs: dict[str, bytes] = {}
        """The objects read so far, while there is room. One commit shares nearly all of them with the next."""
        self._room = _KEPT_BYTES
        self._readers: dict[int, tuple[subprocess.Popen[bytes], weakref.finalize[..., Repository]]] = {}
        """The git process that reads objects, by its owner's id: a forked worker must not talk to its parent's."""

    def submodule(self, path: str) -> Repository:
        """Return the repository of the submodule at `path`. Raises InputError if it is not checked out."""
        if path not in self._submodules:
            self._submodules[path] = Repository(os.path.join(self.root, path))
        return self._submodules[path]

    def ask(self, *arguments: str) -> str:
        """Run git and return its output as text."""
        try:
            return os.fsdecode(run_git(self.root, *arguments))
        except GitError as error:
            remedy = _remedy_for(error) or "check that `git log` works in this folder"
            raise NO_REVISION.error(None, f"cannot read the history: {error}", remedy) from None

    @cached_property
    def is_shallow(self) -> bool:
        return self.ask("rev-parse", "--is-shallow-repository").strip() == "true"

    def resolve(self, ref: str) -> str:
        """Return the full id of the commit that `ref` names.

        `main...` names the commit at which this branch left main.
        """
        refuse_option(ref)
        one, dots, other = ref.partition("...")
        try:
            if dots:
                found = run_git(self.root, "merge-base", self.resolve(one or "HEAD"), self.resolve(other or "HEAD"))
            else:
                found = run_git(self.root, "rev-parse", "--verify", "--quiet", ref).strip()
                found = run_git(self.root, "rev-parse", "--verify", "--quiet", f"{found.decode()}^{{commit}}")
        except GitError:
            raise self.unknown(ref) from None
        if not found.strip().isalnum():
            raise self.unknown(ref)
        return found.decode().strip()

    def unknown(self, ref: str) -> InputError:
        """Return the error for a `ref` that names no commit here."""
        if self.is_shallow:
            return NO_REVISION.error(None, f"{ref} is not in this clone, which is shallow", DEEPEN)
        remedy = "correct the name, or fetch it; in CI a branch is usually there only as origin/NAME"
        return NO_REVISION.error(None, f"{ref} names no commit of this repository", remedy)

    def require_whole(self, commit: str) -> None:
        """Refuse a commit whose files a partial clone lacks, because they were never checked out."""
        if self._is_partial and "\n?" in self.ask("rev-list", "--objects", "--no-walk", "--missing=print", commit):
            remedy = "clone without `--filter`, or check that commit out once"
            raise NO_REVISION.error(None, f"this clone is partial, and lacks some files of {commit[:9]}", remedy)

    @cached_property
    def _is_partial(self) -> bool:
        return ".promisor=true" in self.ask("config", "--list", "--local")

    def ignores(self, path: str) -> bool:
        """Return whether `path` is in the work tree, and git has been told to leave it out of every commit."""
        inner = (
            one.ignores(path[len(name) + 1 :]) for name, one in self._submodules.items() if path.startswith(f"{name}/")
        )
        return f"{path}/".startswith(self._ignored) or any(inner)

    @cached_property
    def _ignored(self) -> tuple[str, ...]:
        listed = self.ask("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
        return tuple(f"{path.rstrip('/')}/" for path in listed.split("\0") if path)

    def blob(self, name: str) -> bytes:
        """Return an object's content, by its id. Raises OSError."""
        if (content := self._blobs.get(name)) is None:
            content = self._fetched(name)
            if len(content) <= self._room:
                self._blobs[name], self._room = content, self._room - len(content)
        return content

    def _fetched(self, name: str) -> bytes:
        if os.getpid() not in self._readers:
            pipe, command = subprocess.PIPE, _command(self.root, "cat-file", "--batch")
            started = subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=_environment(self.root)
            )
            self._readers[os.getpid()] = started, weakref.finalize(self, _stop, started, os.getpid())
        process, _ = self._readers[os.getpid()]
        assert process.stdin and process.stdout
        os.write(process.stdin.fileno(), f"{name}\n".encode())
        size = process.stdout.readline().rstrip().rpartition(b" ")[2]
        if size.isdigit() and int(size) <= limits.FILE_BYTES:
            return process.stdout.read(int(size) + 1)[:-1]
        self.close()
        if size.isdigit():
            raise OSError(errno.EFBIG, limits.TOO_LARGE)
        raise OSError(errno.EIO, "git does not have its content")

    def close(self) -> None:
        """End the git processes that read objects. So does dropping the last reference, and a later read starts one."""
        if reader := self._readers.pop(os.getpid(), None):
            reader[1]()
        for submodule in self._submodules.values():
            submodule.close()


def refuse_option(ref: str) -> None:
    """Raise InputError for a revision that is empty, or that git would take for an option."""
    if not ref or ref.startswith("-") or "\0" in ref:
        raise NO_REVISION.error(
            None, f"{ref!r} is not a revision" + (": git would take it for an option" if ref else "")
        )


def _stop(process: subprocess.Popen[bytes], owner: int) -> None:
    if os.getpid() == owner:
        # Forked workers may hold its input open, so closing that would not be enough.
        with contextlib.suppress(OSError), process:
            process.kill()
