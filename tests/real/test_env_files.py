"""Generated env files, read by pinledger and by the real Compose, Kustomize and bash."""

import json
import random
import shutil
import subprocess

import pytest
import yaml

from pinledger.core.source import File
from pinledger.formats.env import read_env

pytestmark = pytest.mark.real

NAMES = ["A", "B", "MAX_SEQS", "c_1"]
ODD_LINES = ["", "  ", "# note", "  # A=9", "# note \\", "A", "export A", "B: 7", "; A=9", "a.b=1", "=1", "A B=1"]
ATOMS = [
    *("4", "0.90", "org/m", "--n", "a=b", "1,2", "é", "#", " # was 2", "\t# was 2", " ", "{x}", ":", "%", "*"),
    *("$A", "${B}", "${U}", "${U:-d}", "${A:-d}", "${B-d}", "${A:+on}", "${U:-${A}}", "${U:-a b}", "${U:-{x}}"),
    *("\\n", "\\\\", "\\.", "\\$A", '\\"', "\\0101", "\\'", "$ "),
]
RARE_ATOMS = ["'", '"', "\\\n", "\n", "${A:=1}", "${U:?}", "${", "\xa0", "\\", "$((1+2))"]


def program(name):
    path = shutil.which(name)
    assert path, f"{name} is not on PATH"
    return path


def generate(seed):
    rng = random.Random(seed)
    lines = []
    for _ in range(rng.randint(1, 5)):
        if rng.random() < 0.15:
            lines.append(rng.choice(ODD_LINES))
            continue
        value = "".join(rng.choice(RARE_ATOMS if rng.random() < 0.05 else ATOMS) for _ in range(rng.randint(0, 3)))
        quote = rng.choice(["", "", '"', "'"])
        before = rng.choices(["", "export ", "  "], [12, 1, 1])[0]
        equals = rng.choices(["=", " = ", "= "], [20, 1, 1])[0]
        after = rng.choices(["", " # why", " ", "x"], [12, 2, 1, 1])[0]
        lines.append(f"{before}{rng.choice(NAMES)}{equals}{quote}{value}{quote}{after}")
    end = rng.choices(["\n", "\r\n"], [8, 1])[0]
    return rng.choices(["", "\ufeff"], [15, 1])[0] + end.join(lines) + rng.choices([end, ""], [5, 1])[0]


def run(folder, *command):
    done = subprocess.run(
        command, cwd=folder, env={"PATH": ""}, capture_output=True, timeout=30, stdin=subprocess.DEVNULL
    )
    return None if done.returncode else done.stdout.decode()


def by_compose(folder, entry="a.env"):
    (folder / "compose.yaml").write_text(
        json.dumps({"name": "p", "services": {"s": {"image": "x", "env_file": [entry]}}})
    )
    if printed := run(folder, program("docker-compose"), "config", "--format", "json"):
        return json.loads(printed.replace("$$", "$"))["services"]["s"].get("environment", {})
    return None


def by_kustomize(folder):
    (folder / "kustomization.yaml").write_text("configMapGenerator: [{name: c, envs: [a.env]}]")
    printed = run(folder, program("kustomize"), "build")
    return printed and yaml.load(printed, yaml.BaseLoader).get("data", {})


def by_bash(folder):
    """PATH is empty, so a line that bash takes for a command runs nothing."""
    show = 'for n in $(compgen -e); do printf "%s=%s\\0" "$n" "${!n}"; done'
    script = f"set -a; . ./a.env >/dev/null 2>errors; set +a; [[ $(<errors) != *@(unexpected|syntax)* ]] && {show}"
    printed = run(folder, program("bash"), "--norc", "-O", "extglob", "-c", script)
    if printed is None:
        return None
    variables = dict(entry.split("=", 1) for entry in printed.split("\0")[:-1])
    return {name: value for name, value in variables.items() if name not in ("PATH", "PWD", "OLDPWD", "SHLVL", "_")}


READERS = {
    "compose": (by_compose, 100),
    "raw": (lambda folder: by_compose(folder, {"path": "a.env", "format": "raw"}), 25),
    "kustomize": (by_kustomize, 25),
    "bash": (by_bash, 300),
}


def disagreement(folder, dialect, seed):
    """What each made of the file, or None if they agree. A value that is left unknown is not a disagreement."""
    text = generate(seed)
    (folder / "a.env").write_bytes(text.encode())
    real = READERS[dialect][0](folder)
    env = read_env(File.decode("a.env", text.encode()), dialect)
    unknown = {name for name, value in env.values.items() if value.unknown}
    ours = None if env.refused else {name: value.value for name, value in env.values.items() if name not in unknown}
    real = real and {name: value for name, value in real.items() if name not in unknown}
    return None if ours == real else {"seed": seed, "text": text, "real": real, "ours": ours}


@pytest.mark.parametrize("dialect", READERS)
def test_generated_files_read_alike(dialect, tmp_path):
    assert [found for seed in range(READERS[dialect][1]) if (found := disagreement(tmp_path, dialect, seed))] == []
