"""Defines the command line's grammar. It imports nothing else, so that `--help` is instant."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from typing import Any

READ_KINDS = (
    *(f"env:{dialect}" for dialect in ("compose", "raw", "bash", "systemd", "kustomize")),
    *("env", "compose", "log", "yaml", "json", "toml", "ini", "kernel"),
)
_OWN_OPTIONS = ("--format", "--follow", "--ledger", "--set", "--base", "--settled", "--render", "--help", "-h", "--")
_RENDERING_COMMANDS = ("check", "scan", "diff", "replay", "set", "explain", "lock", "update", "verify", "init")
_EXIT_CODES = """exit codes:
  0  nothing blocks
  1  an error, or a guard that fails or is unproven
  2  could not run: wrong usage, a crashed rule module, a path not checked, or nothing to check
  3  only pins or checked prose are out of date, so `update` is safe"""


class _VersionAction(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(f"pinledger {version('pinledger')}")
        parser.exit()


class _SingleUseAction(argparse.Action):
    """Refuses a second use of an option, where argparse would drop the first in silence."""

    def __call__(self, parser: argparse.ArgumentParser, namespace: Any, values: Any, option_string: Any = None) -> None:
        if getattr(namespace, self.dest) is not None:
            parser.error(f"{option_string} can be given only once")
        setattr(namespace, self.dest, values)


class _CommandParser(argparse.ArgumentParser):
    """Lets a knob be spelt as its flag, as in `set --max-model-len=8192`, which argparse would take for an option."""

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        words = list(args)
        for index, word in enumerate(words):
            flag, equals, _ = word.partition("=")
            before = words[index - 1] if index else ""
            is_knob = {"set": bool(equals), "explain": True}.get(self.prog.rpartition(" ")[2], False)
            if (is_knob or before in ("--set", "--follow")) and flag not in _OWN_OPTIONS:
                words[index] = word.lstrip("-")
        parsed, rest = super().parse_known_args(words, namespace)
        if not rest or "--" in words or any(word.startswith("-") and word != "-" for word in rest):
            return parsed, rest
        # argparse takes no path after an option that follows a path, as in `observe llm --ledger . boot.log`.
        plain = argparse.ArgumentParser(self.prog, parents=[self], add_help=False, allow_abbrev=False)
        return plain.parse_known_intermixed_args(words, namespace)


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="pinledger",
        description="Checks the memory knobs of model-server deployments, and the arithmetic between them.",
        epilog=_EXIT_CODES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action=_VersionAction, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND", parser_class=_CommandParser)

    def command(name: str, summary: str, formats: Sequence[str] = ()) -> argparse.ArgumentParser:
        added = commands.add_parser(
            name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.", allow_abbrev=False
        )
        added.add_argument("--format", choices=("text", "json", *formats), default="text", help="default: text")
        if name in _RENDERING_COMMANDS:
            added.add_argument("--render", action="store_true", help="run `helm template` on the repository's charts")
        return added

    def paths(added: argparse.ArgumentParser, more: str = "") -> None:
        added.add_argument(
            "paths", nargs="*", default=[], metavar="PATH", help=f"files or folders (default: this folder){more}"
        )

    def ledger(added: argparse.ArgumentParser) -> None:
        added.add_argument(
            "--ledger",
            action=_SingleUseAction,
            metavar="PATH",
            help="the ledger or its folder, if there is more than one",
        )

    from_pipe = "; - reads rendered manifests from standard input"
    added = command(
        "check", "check every ledger and every server found", ("github", "sarif", "junit", "markdown", "html")
    )
    paths(added, from_pipe)
    added.add_argument("--base", metavar="REF", help="fail only on what is new or worse since REF")
    added.add_argument("--set", metavar="KNOB=VALUE", action="append", default=[], help="as if the knob were so")
    added.add_argument("--settled", action="store_true", help="block on guards that are still owed")
    ledger(added)

    paths(command("update", "rewrite pins and checked prose, unless anything blocks"))

    added = command("explain", "show where a value or a guard comes from, what a knob moves, or what a rule means")
    added.add_argument("name", metavar="NAME", help="a value, a guard, a knob or a rule's id")
    ledger(added)

    added = command("set", "edit knobs where they live, and update the pins")
    added.add_argument("settings", nargs="+", metavar="KNOB=VALUE")
    added.add_argument(
        "--follow",
        metavar="KNOB",
        action="append",
        nargs="?",
        const="clients",
        default=[],
        help="move it until the guards hold; with no KNOB, move the clients' limits with the window",
    )
    added.add_argument("--partial", action="store_true", help="write it though errors remain, if none is new or worse")
    ledger(added)

    added = command("observe", "record readings from a boot log or a hardware report")
    added.add_argument("source", metavar="SOURCE", help="a source of the ledger, or `host`")
    added.add_argument("log", nargs="?", default="-", metavar="LOG", help="default: standard input")
    added.add_argument("--at", metavar="REF", help="the commit that was deployed (default: the work tree)")
    ledger(added)

    added = command("verify", "compare what is running with the repository")
    added.add_argument(
        "source", nargs="?", metavar="SOURCE", help="a source, a server, a path or `host` (default: all)"
    )
    added.add_argument("--url", action=_SingleUseAction, help="the server's address (default: its port on this host)")
    added.add_argument("--context", metavar="NAME", help="the kubectl context to ask; without it, none is")
    added.add_argument("--record", action="store_true", help="record the readings that owed guards wait for")
    added.add_argument("--timeout", type=float, default=10, metavar="SECONDS", help="for each question (default: 10)")
    ledger(added)

    added = command("diff", "show what moved since a commit, for the reviewer", ("markdown", "html"))
    added.add_argument("ref", metavar="REF")
    added.add_argument("--comment", action="store_true", help="in CI, keep the page in a comment on the pull request")
    paths(added)

    added = command("replay", "list the past commits at which findings appeared and went")
    added.add_argument("range", metavar="RANGE", help="as `git log` takes it, such as main~200..main")
    paths(added)

    added = command("scan", "list the servers found, their knobs and clients, and what is unresolved", ["mermaid"])
    paths(added, from_pipe)
    added.add_argument("--detail", action="store_true", help="show every knob with its origin, and every link")

    added = command("lock", "record each server's model in models.lock.yaml, from its config and headers")
    paths(added)
    added.add_argument(
        "--from", dest="origins", metavar="PATH=SOURCE", action="append", default=[], help="where a model comes from"
    )

    added = command("init", "write a ledger for each host, with guards and pins, and a CI job")
    added.add_argument("path", nargs="?", default=".", metavar="PATH", help="default: this folder")
    added.add_argument(
        "--gpu", metavar="CARD", action="append", default=[], help='the cards, as in "2x RTX 4090" or 24GiB'
    )
    added.add_argument("--lock", action="store_true", help="run `lock` first, which may use the network")
    added.add_argument("--nox", action="store_true", help="write a nox session too")
    added.add_argument("--install-from", metavar="URL", help="where CI installs pinledger from")

    added = command("read", "show one file as pinledger reads it")
    added.add_argument("file", metavar="FILE")
    added.add_argument(
        "--as", dest="kind", required=True, choices=READ_KINDS, metavar="KIND", help=", ".join(READ_KINDS)
    )
    return parser
