"""Ports, networks, mounts and health checks, as pinledger and the real `docker-compose config` read them."""

import json
import shutil
import subprocess

import pytest
from launch_samples import launches

from pinledger.core.source import File
from pinledger.core.text import Text
from pinledger.runtimes.docker.health import health_check

pytestmark = [pytest.mark.real, pytest.mark.skipif(not shutil.which("docker-compose"), reason="needs docker-compose")]

BASE = """
services:
  llm:
    image: vllm
    privileged: ${P:-true}
    cap_add: [IPC_LOCK]
    ports: [81, "82:83", "127.0.0.1:84:85/tcp", "[::1]:90-91:92-93", "127.0.0.1::86", "87:87/udp", "${PORT:-70}:71"]
    networks: {a: {aliases: [x]}}
    volumes: [./m:/m:ro, "data:/d/:z,ro", /anonymous, {type: tmpfs, target: /t}, ./old:/replaced]
    healthcheck: {test: curl x, start_period: 90.5s, retries: 4}
networks: {a: {}, b: {}}
volumes: {data: {}}
"""
OVERRIDE = """
services:
  llm:
    cap_add: [SYS_NICE]
    ports: ["82:83", {target: 60, published: "61", host_ip: 127.0.0.2}]
    networks: [b]
    volumes: [{type: volume, source: data, target: /replaced, read_only: true}]
    healthcheck: {interval: 2m}
"""


@pytest.fixture(params=[{}, {"compose.override.yaml": OVERRIDE}], ids=["alone", "overridden"])
def both(repo, request):
    (launch,) = launches(repo, {"compose.yaml": BASE, **request.param})
    command = [shutil.which("docker-compose"), "config", "--format", "json"]
    done = subprocess.run(command, cwd=repo.root, env={}, capture_output=True, check=True)
    return launch, json.loads(done.stdout)["services"]["llm"]


def test_ports_and_networks(both):
    launch, real = both
    ports = {(p.host_ip, p.published and p.published.value, int(p.target.value)) for p in launch.network.published}
    tcp = [port for port in real["ports"] if port.get("protocol", "tcp") == "tcp"]
    assert ports == {(port.get("host_ip", ""), port.get("published"), port["target"]) for port in tcp}
    aliases = {name: [alias.value for alias in found] for name, found in launch.network.aliases.items()}
    assert aliases == {name: (network or {}).get("aliases", []) for name, network in real["networks"].items()}


def test_mounts_and_privileges(both):
    launch, real = both
    mounts = {mount.target: (mount.kind, mount.is_read_only) for mount in launch.mounts}
    assert mounts == {one["target"].rstrip("/"): (one["type"], one.get("read_only", False)) for one in real["volumes"]}
    privileges = launch.privileges
    assert (privileges.is_privileged, privileges.capabilities) == (real["privileged"], set(real["cap_add"]))


def test_health_check(both):
    launch, real = both
    (probe,), check, span = launch.probes, real["healthcheck"], File("", "").start
    timings = [check.get(key) and Text.placed(str(check[key]), span) for key in ("start_period", "interval", "retries")]
    expected = health_check(span, [Text.placed(word, span) for word in check["test"]], *timings)

    def values(probe):
        return [word.value for word in probe.command], probe.delay.value, probe.period.value, probe.failures.value

    assert values(probe) == values(expected)
