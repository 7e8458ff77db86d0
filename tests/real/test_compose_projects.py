"""Generated Compose projects, resolved by pinledger and by the real `docker-compose config`."""

import json
import random
import shutil
import subprocess

import pytest

from pinledger.repo.tree import WorkTree
from pinledger.repo.workspace import Workspace
from pinledger.runtimes.compose.resolved import resolve_services

pytestmark = pytest.mark.real

PROJECTS = 200
WORDS = [
    *("--model", "org/m", "-c", "8192", "'a b'", '"c d"', '{"k":1}', "'{\"k\": 1}'", "''", "x\\.y", "a\\nb", "#", "\\"),
    *("$A", "${B}", "${U}", "${U:-2}", "${A:-2}", "${E:-e}", "${E-e}", "${A:+--on}", "${U:-${B:-3}}", "$$A", "$$(a b)"),
    *("${U:-{}}", "--n=${C}", "5$", "`a b`"),
]
RARE_WORDS = ["&&", "a;b", "2>&1", "|", "(x)", "'", "${U:?}", "${A:=1}", "${A:?}", "${", "<x"]
SCALARS = [
    *("4", "0.90", "12.10", "010", "08", "0x1F", "0b11", "1_000", "1e3", "1e21", "1234567.5", "0.00001", "-0.0", "-0"),
    *("+.5", "1.", "0o8", "1__0", "1_", "9223372036854775808", "18446744073709551616", "1e400", "True", "yes", "~", ""),
    *("1:30", "2024-01-02", "2024-13-01", "2024-01-02T03:04:05.50+02:00", "2024-1-2 3:04:05", "'010'", "!!str 1.0"),
    *("$A", "${U:-0.90}", "${C}", '""', "a b", "$$A"),
]
SIZES = ["16g", "16GB", "1.5GiB", "512m", "49152", "'1024'", "16e9", "0", "${SIZE:-2g}", "1 g", "010", "1_024k"]
ENV_FILES = {
    ".env": ["A=1\nB=two words\nE=\n", "A=1\nC='q'\nCOMPOSE_PROFILES=p\n", "B=${A:-z}\nSIZE=3g\n"],
    "sub/.env": ["A=sub\nC=sub\n"],
    "a.env": ["A=file\nF=${B}-${C}\n", 'C="x" # y\nE=file\n'],
    "b.env": ["A=b\nG=${A}${F}\nB\n"],
    "sub/a.env": ["A=subfile\nH=${C}\n"],
    "sub/b.env": ["B=subb\n"],
}


def command(rng):
    words = [rng.choice(RARE_WORDS if rng.random() < 0.03 else WORDS) for _ in range(rng.randint(0, 6))]
    style = rng.choice([">", "|", ">-", "list", "string", "string"])
    if style in ("list", "string"):
        return " " + json.dumps(words if style == "list" else " ".join(words))
    breaks = [" ", " ", "\n  ", "\n    "]
    return f" {style}\n  serve" + "".join(rng.choice(breaks) + word for word in words)


def environment(rng):
    names = rng.sample("ABCE", rng.randint(1, 3))
    if rng.random() < 0.5:
        return "".join(f"\n  {name}: {'!reset null' if rng.random() < 0.15 else rng.choice(SCALARS)}" for name in names)
    return "".join(f"\n  - {name}{rng.choice(['', '=', '=1', '=$B', '=a=b', '=0.90'])}" for name in names)


def size(rng):
    return " " + (rng.choice(["16Gi", "", "${U}", "1,5g"]) if rng.random() < 0.04 else rng.choice(SIZES))


SETTINGS = {
    "command": (0.6, command),
    "entrypoint": (0.2, command),
    "environment": (0.7, environment),
    "env_file": (
        0.4,
        lambda rng: rng.choice(
            [
                " a.env",
                " [b.env, a.env]",
                " [a.env, b.env]",
                " [{path: a.env, format: raw}]",
                " [{path: no.env, required: false}]",
            ]
        ),
    ),
    "mem_limit": (0.25, size),
    "shm_size": (0.25, size),
    "profiles": (0.1, lambda rng: rng.choice([" [p]", " [q]", " []"])),
}


def service(rng, name, first="image: x"):
    text = first
    for key, (chance, make) in SETTINGS.items():
        if rng.random() < chance:
            value = make(rng)
            can_override = key not in ("mem_limit", "shm_size")
            text += f"\n{key}:" + rng.choices([value, " !reset null", " !override" + value], [12, 1, can_override])[0]
    return f"  {name}:\n" + "".join(f"    {line}\n" for line in text.split("\n"))


def generate(seed):
    rng = random.Random(seed)
    files = {path: rng.choice(texts) for path, texts in ENV_FILES.items() if path != ".env" or rng.random() < 0.8}
    files["sub/part.yaml"] = "services:\n" + service(rng, "part")
    head = "include: [sub/part.yaml]\n" if rng.random() < 0.25 else ""
    if rng.random() < 0.25:
        head += "x-shared:\n" + service(rng, "base").replace("base:", "base: &base", 1)
    starts = ["<<: *base"] if "&base" in head else ["image: x", "extends: {file: sub/part.yaml, service: part}"]
    body = service(rng, "llm", rng.choice(starts))
    if rng.random() < 0.25:
        body += service(rng, "second", "extends: llm")
    if head.startswith("include") and rng.random() < 0.3:
        body += service(rng, "part", "tty: true")
    files[rng.choice(["compose.yaml", "docker-compose.yml"])] = f"{head}services:\n{body}"
    if rng.random() < 0.5:
        override = "services:\n" + service(rng, "llm", "tty: true")
        if rng.random() < 0.2:
            override += "---\nservices:\n" + service(rng, "llm", "tty: true")
        files["compose.override.yaml"] = override
    return files


def by_compose(folder, *options):
    program = shutil.which("docker-compose")
    assert program, "docker-compose is not on PATH"
    command = [program, *options, "config", "--format", "json"]
    done = subprocess.run(command, cwd=folder, env={}, capture_output=True, text=True, timeout=30)
    if done.returncode:
        return None
    return {
        name: {
            **{key: service.get(key) for key in ("command", "entrypoint", "environment")},
            **{key: int(service[key]) if key in service else None for key in ("mem_limit", "shm_size")},
        }
        for name, service in json.loads(done.stdout.replace("$$", "$"))["services"].items()
    }


def disagreement(folder, files):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    real = by_compose(folder)
    ours, findings = resolve_services(Workspace(WorkTree(str(folder))), "")
    agree = ours == real if real is not None else not ours and any(found.severity == "error" for found in findings)
    return None if agree else {"files": files, "real": real, "ours": ours, "findings": [f.message for f in findings]}


def test_generated_projects_resolve_alike(tmp_path):
    assert [found for seed in range(PROJECTS) if (found := disagreement(tmp_path / f"p{seed}", generate(seed)))] == []
