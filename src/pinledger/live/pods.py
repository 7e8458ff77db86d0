"""Finds a server's pods in the one Kubernetes context that the user names."""

from __future__ import annotations

import re
from functools import partial

from msgspec import Struct, field

from pinledger.engines.images import parse_image
from pinledger.engines.live import NoSuchPathError, UnreachedError
from pinledger.live.instances import CommandLine, Instance, own_name
from pinledger.live.programs import MOST_BYTES, Programs
from pinledger.runtimes.launch import Launch

_REFERENCE = re.compile(r"\$\$|\$\(([^()]{1,200})\)")
_LABEL = re.compile(r"\w[\w./-]*", re.ASCII)
_FORWARD = "forward its port with `kubectl port-forward`, and add --url"


class _Variable(Struct, rename="camel"):
    name: str
    value: str = ""
    value_from: object = None


class _Container(Struct, rename="camel"):
    name: str
    image: str = ""
    command: list[str] = []
    args: list[str] = []
    env: list[_Variable] = []
    env_from: list[object] = []


class _Spec(Struct):
    containers: list[_Container]


class _ContainerStatus(Struct):
    name: str
    image_id: str = field(name="imageID", default="")
    state: dict[str, dict[str, object]] = {}


class _Status(Struct, rename="camel"):
    phase: str = "Unknown"
    container_statuses: list[_ContainerStatus] = []


class _Metadata(Struct, rename="camel"):
    name: str
    namespace: str = "default"
    labels: dict[str, str] = {}
    deletion_timestamp: str | None = None


class _Pod(Struct):
    metadata: _Metadata
    spec: _Spec
    status: _Status = field(default_factory=_Status)


class _Pods(Struct):
    items: list[_Pod]


def of_workload(programs: Programs, context: str | None, launch: Launch) -> list[Instance]:
    """Return the pods that run `launch`, without those that have ended or are ending. Raises UnreachedError."""
    if context is None:
        raise UnreachedError("it runs in Kubernetes, and no cluster was named", "add --context NAME, or --url")
    kubectl, network = ("kubectl", f"--context={context}"), launch.network
    # Kustomize and charts leave some labels as templates.
    labels = [f"{key}={value}" for key, value in network.labels.items() if _LABEL.fullmatch(value)]
    scope = [f"--namespace={network.namespace}"] if network.namespace else []
    scope += [f"--selector={','.join(labels)}"] if labels else []
    pods = programs.json(_Pods, *kubectl, "get", "pods", *scope, "--output=json").items
    pods = [pod for pod in pods if not pod.metadata.deletion_timestamp and pod.spec.containers]
    pods = [pod for pod in pods if pod.status.phase not in ("Succeeded", "Failed")]
    # A controller adds an ordinal, or one or two hashes, to the workload's name.
    name = re.escape(own_name(launch))
    own_name_pattern = re.compile(rf"{name}(?:-[0-9]+|(?:-[b-df-hj-np-tv-z2-9]{{6,10}})?-[a-z0-9]{{5}})?")
    named = [pod for pod in pods if own_name_pattern.fullmatch(pod.metadata.name)]
    # A chart or an operator adds words of its own, and then only the labels or the image tell.
    others = (pod for pod in pods if labels or (re.search(name, pod.metadata.name) and _with_image(launch, pod)))
    return [_instance(programs, kubectl, launch, pod, bool(named)) for pod in named or others]


def _with_image(launch: Launch, pod: _Pod) -> list[_Container]:
    image = launch.container.image
    repository = parse_image(image.value).repository if image else None
    return [one for one in pod.spec.containers if parse_image(one.image).repository == repository]


def _instance(programs: Programs, kubectl: tuple[str, ...], launch: Launch, pod: _Pod, has_name: bool) -> Instance:
    name, namespace, containers = pod.metadata.name, pod.metadata.namespace, pod.spec.containers
    named = [one for one in containers if one.name == re.split("[@~]", launch.name.partition("/")[2])[0]]
    container = (named or _with_image(launch, pod) or containers)[0]
    status = next((one for one in pod.status.container_statuses if one.name == container.name), _ContainerStatus(""))
    reason = next((str(state["reason"]) for state in status.state.values() if "reason" in state), pod.status.phase)
    variables: dict[str, str | None] = {}
    for variable in container.env:
        variables[variable.name] = None if variable.value_from else _expanded(variable.value, variables)
    argv = [_expanded(word, variables) for word in (*container.command, *container.args)]

    def get(port: int, path: str) -> bytes:
        try:
            raw = f"--raw=/api/v1/namespaces/{namespace}/pods/{name}:{port}/proxy{path}"
            return programs.output(*kubectl, "get", raw)
        except UnreachedError as error:
            raise (NoSuchPathError if "(NotFound)" in str(error) else UnreachedError)(str(error), _FORWARD) from None

    log = ("logs", f"--namespace={namespace}", name, f"--container={container.name}", f"--limit-bytes={MOST_BYTES + 1}")
    return Instance(
        name=f"pod {namespace}/{name}" + (f"/{container.name}" if containers[1:] else ""),
        closeness=has_name,
        state="" if "running" in status.state else reason,
        commands=[CommandLine(argv, variables, after_entrypoint=not container.command)],
        has_more_variables=bool(container.env_from),
        is_generated=not has_name or "app.kubernetes.io/managed-by" in pod.metadata.labels,
        image=container.image,
        digests=[status.image_id.partition("@")[2]] if "@" in status.image_id else [],
        log=partial(programs.output, *kubectl, *log, is_log=True),
        get=get,
    )


def _expanded(word: str, variables: dict[str, str | None]) -> str | None:
    """Return a word with each `$(NAME)` replaced, or None if the pod's description does not hold that value."""
    names = [name for name in _REFERENCE.findall(word) if re.fullmatch(r"[A-Z_][A-Z0-9_]*", name) or name in variables]
    if any(variables.get(name) is None for name in names):
        return None
    return _REFERENCE.sub(lambda found: "$" if found[0] == "$$" else variables.get(found[1], found[0]) or "", word)
