"""Reads `apptainer` and `singularity`, whose containers share the host's variables, files, network and limits."""

from __future__ import annotations

import re
from collections.abc import Iterator

from msgspec.structs import replace

from pinledger.core.quantities import UNITS
from pinledger.core.text import Text
from pinledger.formats.shell.values import Spread, file_name, masked
from pinledger.formulas.tree import Input
from pinledger.formulas.values import Unknown
from pinledger.repo.workspace import Workspace
from pinledger.runtimes.docker.access import Options
from pinledger.runtimes.docker.mounts import mount_by_keys, mount_volume
from pinledger.runtimes.host_paths import read_env_file
from pinledger.runtimes.launch import ANY_GPU, Launch, Unresolved
from pinledger.runtimes.secrets import is_engine_setting
from pinledger.runtimes.wrappers import APPTAINER_TOOLS, take_option

# The options of Apptainer 1.4 that take a value. Before the subcommand, -c is --config; after it, --contain.
_VALUED = (
    "--add-caps --app --apply-cgroups --arch --authfile -B --bind --blkio-weight --blkio-weight-device --cpu-shares"
    " --cpus --cpuset-cpus --cpuset-mems --cwd --dir --dns --docker-host --drop-caps --env --env-file --fusemount -H"
    " --home --hostname --memory --memory-reservation --memory-swap --mount --name --netns-path --network"
    " --network-args --no-mount -o --overlay --pem-path --pid-file --pids-limit --pwd --runscript-timeout -S --scratch"
    " --security -W --workdir"
)
_CLEAN_ENVIRONMENT = frozenset({"-e", "--cleanenv", "-C", "--containall", "--compat"})
_GPU_RESOURCES = {"--nv": ANY_GPU, "--nvccli": ANY_GPU, "--rocm": "amd.com/gpu"}
_PREFIXES = ("SINGULARITY", "APPTAINER")
"""The beginnings of its own variables. The second wins."""
_REGISTRY = re.compile(r"docker(?:://|-daemon:(?://)?)")
_INSTANCE = "instance://"
_IMAGE_FILE = re.compile(r"\.(?:sif|simg|img)\Z|://")
_NAMES_AN_IMAGE = re.compile(r"image|img|sif|container(?!_?(?:args|opts|options|flags))", re.IGNORECASE)
_NAMES_OPTIONS = re.compile(r"arg|opt|flag|bind|mount|env|<maybe", re.IGNORECASE)


def read_apptainer(host: Launch, workspace: Workspace) -> tuple[Launch, str] | None:
    """Return the container's launch and the name of its instance, or None for a subcommand that starts nothing."""
    subcommand, options, words = _parts(host.argv)
    if subcommand not in ("exec", "run", "instance run", "instance start") or not words:
        return None
    image, *arguments = words
    instance = arguments.pop(0).value if subcommand.startswith("instance") and arguments else ""
    if subcommand == "instance start" and not arguments:
        return None  # An image that was built from Docker's has no start script.
    if image.value.startswith(_INSTANCE):
        image, options = _instance(host, image, options)
    launch = replace(
        host,
        runtime="apptainer",
        argv=arguments,
        after_entrypoint=subcommand != "exec",
        container=replace(host.container, image=_origin(host, image)),
        mounts=[],
        findings=list(host.findings),
        unresolved=list(host.unresolved),
        edition=2,
    )
    names = {name for name, _ in options}
    if host.memlock is None:
        launch.memlock_override = Input("memlock", Unknown("it is the host's", unit=UNITS["B"]), image.span)
    launch.container.gpu_resource = next((kind for flag, kind in _GPU_RESOURCES.items() if flag in names), "")
    if not names.isdisjoint(("-n", "--net")):
        launch.network = replace(host.network, mode="unknown")
    _read_variables(launch, host, options, workspace)
    _read_mounts(launch, host, options, workspace)
    return launch, instance


def _parts(argv: list[Text]) -> tuple[str, Options, list[Text]]:
    """Return the subcommand, its options, and the words after those. An unresolved run of options has no name."""
    words = argv[:0:-1]
    while words and words[-1].value.startswith("-"):
        take_option(words, ["-c", "--config"])
    subcommand = words.pop().value if words else ""
    if subcommand == "instance" and words:
        subcommand += f" {words.pop().value}"
    options: Options = []
    while words:
        if words[-1].value.startswith("-"):
            options += take_option(words, _VALUED.split())
        elif _stands_for_options(words[-1], words[:-1]):
            options.append(("", words.pop()))
        else:
            break
    return subcommand, options, words[::-1]


def _stands_for_options(word: Text, later: list[Text]) -> bool:
    """Return whether an unresolved word is more options, and not the image. `later` are in reverse."""
    if not (isinstance(word, Spread) and later) or _IMAGE_FILE.search(word.value) or _NAMES_AN_IMAGE.search(word.value):
        return False
    following = later[-1].value
    is_before_image = _IMAGE_FILE.search(following) or (later[-1].unknown and _NAMES_AN_IMAGE.search(following))
    return bool(_NAMES_OPTIONS.search(word.value) or is_before_image or following in _GPU_RESOURCES)


def _earlier(host: Launch, *subcommands: str) -> Iterator[tuple[Options, list[Text]]]:
    """Yield the options and words of the script's earlier commands of these kinds, the latest first."""
    for step in reversed(host.setup):
        if file_name(step.argv[0]) in APPTAINER_TOOLS:
            subcommand, options, words = _parts(step.argv)
            if subcommand in subcommands and words:
                yield options, words


def _instance(host: Launch, address: Text, own: Options) -> tuple[Text, Options]:
    """Return the image of the instance that a command joins, and the options of both."""
    for options, words in _earlier(host, "instance start", "instance run"):
        if [word.value for word in words[1:2]] == [address.value.removeprefix(_INSTANCE)]:
            why = "the instance was started with variables of its own"
            kept = [
                ("", Text.unresolved(value.span, why, "--env")) if name.startswith("--env") else (name, value)
                for name, value in options
            ]
            return words[0], kept + own
    unknown = Text.unresolved(address.span, "the instance is started elsewhere", address.value)
    return unknown, [("", unknown), *own]


def _origin(host: Launch, image: Text) -> Text:
    """Return the registry's name for an image, if it has one or the script pulls it, and else the image's path."""
    sources = [image]
    for _, words in _earlier(host, "pull", "build"):
        last = words[-1].value.rpartition("/")[2]
        default_name = f"{last.replace(':', '_') if ':' in last else f'{last}_latest'}.sif"
        if image.value.removeprefix("./") == (words[0].value.removeprefix("./") if words[1:] else default_name):
            sources.append(words[-1])
    return next(
        (one[found.end() :] for one in sources[:2] if (found := _REGISTRY.match(one.value))), Text(image.pieces)
    )


def _items(value: Text) -> list[Text]:
    return [value[slice(*item.span())] for item in re.finditer(r'(?:"[^"]*"|[^,])+', masked(value))]


def _read_variables(launch: Launch, host: Launch, options: Options, workspace: Workspace) -> None:
    """Set the container's variables: the host's, then APPTAINERENV_NAME, then env files, then `--env`."""
    is_clean = any(name in _CLEAN_ENVIRONMENT for name, _ in options)
    launch.env = {} if is_clean else {k: v for k, v in host.env.items() if not k.startswith(_PREFIXES)}
    for name in [name for name in launch.env if name.endswith("_HOST") and is_engine_setting(name)]:
        why = "the engines' images set it, and an image's value wins over the host's"
        launch.env[name] = Text.unresolved(launch.env[name].span, why, f"${name}")
    for prefix in (f"{prefix}ENV_" for prefix in _PREFIXES):
        launch.env |= {k.removeprefix(prefix): v for k, v in host.env.items() if k.startswith(prefix)}
    for name, value in sorted(options, key=lambda option: option[0] != "--env-file"):
        if name == "--env-file":
            for path in _items(value):
                read_env_file(launch, workspace, host.span.path, path, "bash", host.env)
        elif name == "--env":
            # Commas separate variables only where there are several equals signs.
            for item in _items(value) if masked(value).count("=") > 1 else [value]:
                if assigned := re.fullmatch(r'"?(\w+)=(.*?)"?', masked(item), re.DOTALL):
                    launch.env[assigned[1]] = item[slice(*assigned.span(2))]
                else:
                    launch.env_is_partial = True
        elif not name:
            launch.unresolved.append(Unresolved(value.value, value.unknown, value.span))
            launch.env_is_partial = True


def _read_mounts(launch: Launch, host: Launch, options: Options, workspace: Workspace) -> None:
    variables = (host.env.get(f"{prefix}_{name}") for prefix in _PREFIXES for name in ("BIND", "BINDPATH"))
    binds = [*filter(None, variables), *(value for name, value in options if name in ("-B", "--bind"))]
    for bind in (item for value in binds for item in _items(value)):
        if ":" in masked(bind):  # Any other keeps its path, as the home and working folders do.
            mount_volume(launch, bind, workspace)
    for value in (value for name, value in options if name == "--mount"):
        mount_by_keys(launch, value, workspace)
    launch.container.shm = "unbounded"
