"""`docker run` and `podman run`."""

from __future__ import annotations

import re

from msgspec.structs import replace

from pinledger.core.quantities import UNITS, Quantity
from pinledger.core.text import Text
from pinledger.formats.shell.values import Spread, masked
from pinledger.formulas.tree import Input
from pinledger.formulas.values import Unknown
from pinledger.repo.workspace import Workspace
from pinledger.runtimes.docker.access import Options, command_words, read_health_check, read_network, read_privileges
from pinledger.runtimes.docker.mounts import mount_by_keys, mount_volume
from pinledger.runtimes.docker.shm import mount_tmpfs
from pinledger.runtimes.docker.sizes import memlock_knob, size_knob
from pinledger.runtimes.host_paths import read_env_file
from pinledger.runtimes.launch import ANY_GPU, Container, Launch, Unresolved
from pinledger.runtimes.secrets import is_engine_setting

_SWITCHES = re.compile(
    r"-[ditPq]+|--(?:rm|rmi|detach|interactive|tty|init|privileged|read-only(?:-tmpfs)?|publish-all|quiet|replace|help"
    r"|no-healthcheck|no-hosts|no-hostname|oom-kill-disable|sig-proxy|disable-content-trust|use-api-socket|env-host"
    r"|http-proxy|tls-verify|rootfs|passwd|unsetenv-all|debug|remote)"
)
_LONG_NAMES = {
    "-e": "--env",
    "-v": "--volume",
    "-m": "--memory",
    "-p": "--publish",
    "-u": "--user",
    "-h": "--hostname",
    "-w": "--workdir",
}
_SHORT_WITH_VALUE = re.compile(r"-[ditPq]*([a-zA-Z])=?(.*)", re.DOTALL)
_DOCKERS_OWN = re.compile(
    r"-[ditepvuw]+|--(?:rm|name|gpus|ipc|net|network|env|env-file|volume|mount|device|entrypoint|runtime|restart|user"
    r"|shm-size|memory|ulimit|publish|privileged|init|label|group-add|security-opt|cap-add|detach)"
)
_IMAGE_LIKE = re.compile(r"[a-z0-9][\w.-]*(?::\d+)?(?:/[\w.-]+)*(?:[:@][\w.:@-]+)?")
_GPU_IDS = re.compile(r"(?:device|/gpu)=([^=]*?)(?:\"?,\"?\w+=|$)")
_GPU_COUNT = re.compile(r"(?:^|\bcount=)([0-9]{1,4})(?:,|$)")


def read_docker_run(launch: Launch, workspace: Workspace) -> tuple[Launch, str] | None:
    """Return the container's launch and its `--name`, or None for another subcommand or where there is no image."""
    words = launch.argv[:0:-1]
    take_options(words)
    if words and words[-1].value == "container":
        words.pop()
    subcommand = words.pop().value if words else ""
    if subcommand not in ("run", "create", "exec"):
        return None
    options = take_options(words)
    if not words:
        return None
    image = Text(words.pop().pieces)
    if subcommand == "exec":
        unknown = Text.unresolved(image.span, "the container is started elsewhere", "<image>")
        inner = contained(launch, unknown, options, words[::-1], workspace)
        inner.after_entrypoint, inner.env_is_partial, inner.container.shm = False, True, "unknown"
        inner.privileges, inner.network.mode = replace(inner.privileges, is_known=False), "unknown"
        return inner, ""
    names = [value for option, value in options if option == "--name" and not value.unknown]
    return contained(launch, image, options, words[::-1], workspace), names[-1].value if names else ""


def take_options(words: list[Text]) -> Options:
    """Take the options off the end of `words`, which are in reverse. An unresolved run of them has no name."""
    options: Options = []
    while words:
        word = words[-1]
        if isinstance(word, Spread) and _stands_for_options(word, words[-2] if len(words) > 1 else None):
            options.append(("", words.pop()))
            continue
        if not word.value.startswith("-"):
            break
        words.pop()
        name, equals, _ = word.value.partition("=")
        if _SWITCHES.fullmatch(name) or name == "--":
            options.append((name, word))
            continue
        attached = len(name) + 1 if equals else 0
        if short := _SHORT_WITH_VALUE.fullmatch(word.value):
            name, attached = _LONG_NAMES.get(f"-{short[1]}", f"-{short[1]}"), short.start(2) if short[2] else 0
        if attached or words:
            options.append((name, word[attached:] if attached else words.pop()))
    return options


def _stands_for_options(word: Text, following: Text | None) -> bool:
    """Return whether an unresolved word before the image is more options, and not the image itself."""
    if following is None or re.search("image|img", word.value, re.IGNORECASE):
        return False
    if following.value.startswith("-"):
        return word.value.startswith("<maybe") or bool(_DOCKERS_OWN.fullmatch(following.value.partition("=")[0]))
    is_image = _IMAGE_LIKE.fullmatch(following.value) and re.search("[/:]", following.value)
    return bool(following.unknown or is_image or word.value.startswith("<maybe"))


def contained(host: Launch, image: Text, options: Options, arguments: list[Text], workspace: Workspace) -> Launch:
    """Return what runs in the container. Of the host's variables and limits, it has only what the options pass on."""
    launch = replace(
        host,
        runtime="docker",
        argv=arguments,
        after_entrypoint=True,
        env={},
        env_is_partial=False,
        container=Container(image),
        mounts=[],
        privileges=read_privileges(options),
        memlock_override=None,
        network=read_network(options),
        probes=read_health_check(options),
        assumed_secrets=(),
        job=None,
        folder=dict(options).get("--workdir"),
        setup=(),
        setup_elsewhere=lambda: [*host.setup_elsewhere(), *host.setup],
        findings=list(host.findings),
        unresolved=list(host.unresolved),
    )
    last = dict(options)
    if entrypoint := last.get("--entrypoint"):
        launch.argv, launch.after_entrypoint = _entrypoint(entrypoint) + arguments, False
    _read_memory(launch, last)
    # Env files are read before any -e, wherever they stand.
    for option, value in sorted(options, key=lambda option: option[0] != "--env-file"):
        if option == "--env-file":
            read_env_file(launch, workspace, host.span.path, value, "raw", host.env)
        elif option == "--env":
            _set_variable(launch, host, value)
        elif option == "--volume":
            mount_volume(launch, value, workspace)
        elif option == "--mount":
            mount_by_keys(launch, value, workspace)
        elif option == "--tmpfs":
            mount_tmpfs(launch, value)
        elif option == "--ulimit" and value.value.startswith("memlock="):
            launch.container.memlock = _memlock(value[len("memlock=") :])
        elif option == "--ulimit" and value.value == "host":
            # Podman copies the limits of the process that starts it.
            inherited = Input("memlock", Unknown("it is copied from the host", unit=UNITS["B"]), value.span)
            launch.memlock_override = inherited if host.memlock is None else host.memlock
        elif option == "--secret" and "type=env" in value.value:
            _pass_secret(launch, value)
        elif option == "--env-host" and not value.value.endswith("=false"):
            launch.env_is_partial = True
        elif not option:
            launch.unresolved.append(Unresolved(value.value, value.unknown, value.span))
            launch.env_is_partial = True
    _read_gpus(launch, options)
    return launch


def _pass_secret(launch: Launch, secret: Text) -> None:
    """Apply Podman's `--secret NAME,type=env`, which sets the variable NAME unless it has a `target`."""
    name = secret[: len(secret.value.partition(",")[0])]
    target = re.search(",target=([^,]*)", secret.value)
    if secret.unknown or is_engine_setting(target[1] if target else name.value):
        launch.env_is_partial = True
    else:
        launch.assumed_secrets += (name,)


def _entrypoint(value: Text) -> list[Text]:
    words = command_words(value)
    return [value] if words is None and value.value else words or []


def _set_variable(launch: Launch, host: Launch, value: Text) -> None:
    name, equals, _ = masked(value).partition("=")
    if "\ufffd" in name:
        launch.env_is_partial = True
    elif equals:
        launch.env[name] = value[len(name) + 1 :]
    else:
        launch.env[name] = host.env.get(name) or Text.unresolved(
            value.span, "the caller's value is passed on", f"${name}"
        )


def _memlock(value: Text) -> Input:
    soft = value[: len(value.value.partition(":")[0])]
    return memlock_knob(soft, int(soft.value) if re.fullmatch("-?[0-9]{1,19}", soft.value) else None)


def _read_memory(launch: Launch, last: dict[str, Text]) -> None:
    container = launch.container
    if (limit := last.get("--memory")) and limit.value != "0":
        container.memory_limit = size_knob("memory", limit, launch.findings)
    if request := last.get("--memory-reservation"):
        container.memory_request = size_knob("memory_reservation", request, launch.findings)
    ipc = last.get("--ipc")
    if ipc and ipc.value == "host":
        container.shm = "unbounded"
    elif "" in last or "--pod" in last or (ipc and ipc.value not in ("", "private", "shareable")):
        container.shm = "unknown"
    if container.shm != "unbounded" and (size := last.get("--shm-size")) and size.value != "0":  # 0 is the default
        container.shm, container.shm_size = "sized", size_knob("shm_size", size, launch.findings)


def _read_gpus(launch: Launch, options: Options) -> None:
    container = launch.container
    devices = [value for option, value in options if option == "--device"]
    container.devices = tuple(device.value.partition(":")[0] for device in devices if device.value.startswith("/"))
    requests = [value for option, value in options if option == "--gpus"]
    requests += [device for device in devices if "/gpu=" in device.value]
    if not requests:
        return
    lead = requests[-1]
    container.gpu_resource = lead.value.partition("=")[0] if "/gpu=" in lead.value else ANY_GPU
    if doubt := next((request.unknown for request in requests if request.unknown), ""):
        container.gpu_count = Input("gpus", Unknown(doubt), lead.span, typed=lead)
        return
    typed = [request.value.strip("\"'") for request in requests]
    named = [_GPU_IDS.search(request) for request in typed]
    ids = tuple(dict.fromkeys(card for listed in named if listed for card in listed[1].split(",")))
    if len(typed) == 1 and (counted := _GPU_COUNT.search(typed[0])):
        count = int(counted[1])
    elif all(named) and "all" not in ids:
        container.gpu_ids, count = ids, len(ids)
    else:
        return
    container.gpu_count = Input("gpus", Quantity.of(count), lead.span, origin=lead.origin, typed=lead)
