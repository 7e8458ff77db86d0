"""`nox -s ledger` is the job that a deployment repository runs. The other sessions develop pinledger itself."""

import shutil
import tempfile
from pathlib import Path

import nox

nox.options.sessions = ["ledger"]
nox.options.reuse_venv = "yes"

PROGRAMS = ("docker-compose", "helm", "kustomize", "llama-server", "ollama", "actionlint", "nix-instantiate")


def install(session: nox.Session, *requirements: str) -> None:
    # The README's commands find nox through PYTHONPATH, and pip would take nox's packages as the session's own.
    session.env["PYTHONPATH"] = None
    session.install(*requirements)


@nox.session
def ledger(session: nox.Session) -> None:
    """Check every deployment. `nox -s ledger -- --update` accepts new pins."""
    install(session, "-e", ".")
    session.run("pytest", "--ledger", *session.posargs)


@nox.session
def tests(session: nox.Session) -> None:
    """Run the tests that need only Python and git."""
    install(session, "-e", ".[test]")
    session.run("pytest", "-n", "auto", *session.posargs)


@nox.session
def lint(session: nox.Session) -> None:
    """Run ruff on all code, and strict mypy and import-linter on the source."""
    install(session, "-e", ".[lint]")
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("mypy")
    session.run("lint-imports")


@nox.session
def real(session: nox.Session) -> None:
    """Compare what pinledger reads and predicts with the real programs, which must be on PATH."""
    if missing := [program for program in PROGRAMS if not shutil.which(program)]:
        session.error(f"not on PATH: {', '.join(missing)}; .ci/run shows how to get them from conda-forge")
    install(session, "-e", ".[test]", "ansible-core>=2.19", "check-jsonschema", "gguf", "pre-commit")
    session.run("pytest", "-n", "auto", "-m", "real", *session.posargs)


@nox.session
def refusals(session: nox.Session) -> None:
    """Compare what real engines refuse with what `check` stops. A variable such as VLLM_PYTHON names each engine."""
    install(session, "-e", ".")
    session.run("python", "-m", "refusals", *session.posargs, env={"PYTHONPATH": "tests"})


@nox.session
def fuzz(session: nox.Session) -> None:
    """Fuzz the parsers. `nox -s fuzz -- shell --seconds 600` gives one of them longer."""
    install(session, "-e", ".", "atheris")
    session.run("python", "tests/fuzz/run.py", *session.posargs)


@nox.session(reuse_venv=False)
def package(session: nox.Session) -> None:
    """Build a wheel from the sdist, and use it to check a repository outside the checkout."""
    with tempfile.TemporaryDirectory() as scratch:
        install(session, "build")
        session.run("python", "-m", "build", "--outdir", f"{scratch}/dist", silent=True)
        install(session, *map(str, Path(scratch, "dist").glob("*.whl")))
        for folder in ("envs", "rules", "schemas"):
            shutil.copytree(folder, Path(scratch, "repo", folder))
        with session.chdir(Path(scratch, "repo")):
            session.run("pinledger", "check")
            session.run("pytest", "--ledger", "-q")
            session.run(
                "pinledger", "check", "--ledger", "envs/archon", "--set", "HOST_POOL_MIB=50176", success_codes=[1]
            )


@nox.session(reuse_venv=False)
def bench(session: nox.Session) -> None:
    """Time `check` beside conftest, which must be on PATH. `nox -s bench -- 1000` runs one size."""
    if not shutil.which("conftest"):
        session.error("conftest is not on PATH; conda-forge has it")
    install(session, ".")
    session.run("python", "benchmarks/run.py", *session.posargs)
    if not session.posargs:
        session.run("python", "benchmarks/reach.py")
