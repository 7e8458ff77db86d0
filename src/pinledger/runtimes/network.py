"""The names and ports by which a launch is reached, and the probes that call it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal

from msgspec import Struct, field

from pinledger.core.source import Span
from pinledger.core.text import Text


class ListenAddress(Struct, frozen=True):
    """The address that a server binds. A part that is the engine's default has the origin `engine-default`."""

    host: Text
    port: Text


class PublishedPort(Struct, frozen=True):
    """A TCP port of the host that is forwarded into the container. A range is listed port by port."""

    target: Text
    """The container's port."""
    published: Text | None = None
    """The host's port, or None where the runtime picks a free one."""
    host_ip: str = ""
    """The host's address that it is bound to, or "" for all of them."""


class ContainerPort(Struct, frozen=True):
    """A port that a container declares without publishing it, as `containerPort` and `expose` do."""

    number: Text
    name: str = ""


class ServicePort(Struct, frozen=True):
    """One TCP port of a Kubernetes Service."""

    port: Text
    target: Text
    """The pod's port, as a number or as the name of a `ContainerPort`. It is `port` unless the Service says."""
    node_port: Text | None = None


class KubernetesService(Struct, frozen=True):
    """A Service that selects the launch's pod."""

    name: str
    """Its name in the cluster, after any kustomization has renamed it. A values file leaves `{{ .Release.Name }}`."""
    namespace: str
    span: Span
    ports: tuple[ServicePort, ...]
    is_headless: bool = False
    """True where its name resolves to the pods themselves, so that no port is mapped."""


class Network(Struct):
    """How a launch is reached. The default describes a process that runs directly on its host."""

    mode: Literal["host", "own", "shared", "unknown"] = "host"
    """`own` is a container's or a pod's own network, and `shared` is that of the container in `shared_with`."""
    shared_with: str = ""
    """The Compose service, container or Podman pod whose network it joins."""
    names: tuple[Text, ...] = ()
    """The names that resolve to it on each of its networks: Compose's service, `container_name` and `hostname`."""
    aliases: dict[str, tuple[Text, ...]] = field(default_factory=dict)
    """Each Docker network that it joins, with its further names there. Compose's own network is `default`."""
    extra_hosts: frozenset[str] = frozenset()
    """The names that Compose's `extra_hosts` and `links` define for it alone."""
    published: tuple[PublishedPort, ...] = ()
    ports: tuple[ContainerPort, ...] = ()
    has_sidecar: bool = False
    """Whether another container shares its network, or may do so, and could pass requests on to it."""
    namespace: str = ""
    """The pod's namespace, or "" where the repository does not say."""
    labels: dict[str, str] = field(default_factory=dict)
    """The pod's labels."""
    services: Callable[[], list[KubernetesService]] = list
    """Returns the Services that select the pod. It may search the repository, so it is only called on demand."""
