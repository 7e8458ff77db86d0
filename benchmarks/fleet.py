"""Generates a fleet of deployments. No two have the same env file, Compose file or ledger."""

import json
import random
import shutil
from pathlib import Path

HERE = Path(__file__).parent
FILLER = 24
"""Keys beyond the six that matter, to make thirty."""

COMPOSE = """\
services:
  llm:
    image: vllm/vllm-openai:v0.22.0
    container_name: {name}
    restart: unless-stopped
    ipc: host
    mem_limit: {limit}g
    command: >
      org/{name}
      --max-model-len ${{MAX_MODEL_LEN}}
      --max-num-seqs ${{MAX_SEQS:-2}}
      --gpu-memory-utilization 0.{fraction}
    ports:
      - "{port}:8000"
    environment:
      TZ: UTC
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              device_ids: ["0"]
              capabilities: [gpu]
"""
LEDGER = """\
# {name}
version: 1
sources:
  svc: {{file: .env, as: "env:compose", schema: service.env.json}}
rules:
  - use: pinned_memory
    with:
      ranks: svc.RANKS
      per_rank: {{host_pool: svc.HOST_POOL_MIB}}
      per_host: {{ple: svc.PLE_MIB, prefix: 8192 MiB, arena: 2048 MiB, checkpoints: svc.MAX_SEQS * 10 * 112 MiB}}
      ttm_minimum: svc.TTM_MIN_MIB
"""


def generate(root: Path, count: int) -> list[Path]:
    """Writes the fleet without pins, and gives its folders."""
    chance = random.Random(count)
    folders = [root / "envs" / f"node-{index:05}" for index in range(count)]
    for index, folder in enumerate(folders):
        knobs = {
            "MAX_SEQS": chance.randint(1, 4),
            "MAX_MODEL_LEN": chance.randint(8, 200) * 1000,
            "HOST_POOL_MIB": chance.randint(40_000, 49_152),
            "TTM_MIN_MIB": 162_000,
            "RANKS": 2,
            "PLE_MIB": chance.randint(40_000, 48_824),
            **{f"OPTION_{key}": chance.randint(0, 10**6) if key % 2 else f"word-{index}" for key in range(FILLER)},
        }
        figures = {"name": folder.name, "port": 10_000 + index}
        figures |= {
            "limit": chance.randint(170, 200),
            "fraction": chance.randint(80, 95),
        }
        folder.mkdir(parents=True)
        (folder / ".env").write_text("".join(f"{key}={value}\n" for key, value in knobs.items()))
        (folder / "compose.yaml").write_text(COMPOSE.format(**figures))
        (folder / "ledger.yaml").write_text(LEDGER.format(**figures))
    properties = {key: {"type": "integer" if isinstance(value, int) else "string"} for key, value in knobs.items()}
    schema = {"type": "object", "additionalProperties": False, "required": list(knobs), "properties": properties}
    (root / "schemas").mkdir()
    (root / "schemas" / "service.env.json").write_text(json.dumps(schema, indent=2))
    shutil.copytree(HERE / "policy", root / "policy")
    return folders


def plant_failure(folder: Path) -> None:
    """Raises the host pool past what the TTM minimum covers."""
    env = folder / ".env"
    lines = env.read_text().splitlines()
    env.write_text("".join("HOST_POOL_MIB=60000\n" if line.startswith("HOST_POOL") else f"{line}\n" for line in lines))
