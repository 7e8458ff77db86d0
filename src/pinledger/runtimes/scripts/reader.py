"""Launch scripts. Each is one launch of itself, which the command reader then sees through."""

from __future__ import annotations

import re

from pinledger.core.source import File
from pinledger.repo.workspace import Workspace
from pinledger.runtimes.launch import FileLaunches, Launch

SUFFIXES = (".sh", ".bash", ".sbatch", ".slurm")
_JOB_SUFFIXES = (".slrm", ".sl", ".sb", ".batch", ".job", ".pbs", ".lsf", ".sub")
"""Other formats use these too, so such a file is a script only if its `#!` line says so."""
_LIKELY_NAME = re.compile(r"(?:^|/)(?:bin/[\w-]+|(?:run|start|serve|launch|entrypoint)[\w-]*)\Z")
_SHEBANG = re.compile(r"#![ \t]*\S*/(?:env +(?:-S +)?)?(?:ba|da|a)?sh\b")
_TEST = re.compile(r"(?:^|/)(?:tests?/|test[-_][^/]*\Z)")
"""A test's servers are fakes, or are started only to be stopped again."""


def may_hold(path: str) -> bool:
    """Return whether a file of this name may be a launch script."""
    is_named = path.lower().endswith(SUFFIXES + _JOB_SUFFIXES) or _LIKELY_NAME.search(path) is not None
    return is_named and not _TEST.search(path)


def is_shell_script(name: str, text: str) -> bool:
    """Return whether a file is for a shell, by its `#!` line or else its name."""
    return _SHEBANG.match(text) is not None if text.startswith("#!") else name.lower().endswith(SUFFIXES)


def read(workspace: Workspace, file: File) -> FileLaunches:
    """Return one launch that runs the script, if it may start a server."""
    from pinledger.runtimes.scripts.clues import may_start_indirectly, may_start_server

    is_read = is_shell_script(file.path, file.text) and (may_start_server(file.text) or may_start_indirectly(file.text))
    return FileLaunches([script_launch(file)] if is_read else [])


def script_launch(file: File) -> Launch:
    """Return the launch that runs a script with arguments that are not known."""
    from pinledger.formats.shell.expansion import FROM_CALLER
    from pinledger.formats.shell.values import Spread, in_checkout

    name = file.path.rpartition("/")[2]
    argv = [in_checkout(file.path, file.start), Spread.of(file.start, FROM_CALLER, '"$@"')]
    launch = Launch(name.rpartition(".")[0] or name, file.start, "shell", argv)
    launch.edition = 2 if name.lower().endswith(_JOB_SUFFIXES) else 1
    if "#SBATCH" in file.text:
        from pinledger.runtimes.slurm import as_batch_job

        launch = as_batch_job(launch, file)
    return launch
