"""Where llama-server listens."""

from __future__ import annotations

from pinledger.engines.builder import ServerBuilder
from pinledger.engines.images import parse_image
from pinledger.engines.listen import EVERY_INTERFACE, LOOPBACK, host_and_port
from pinledger.runtimes.network import ListenAddress

_KNOWN_ON_8080 = (9222,)


def listen_address(builder: ServerBuilder) -> ListenAddress:
    """Return where the server listens. The official server images set every interface, and port 8080."""
    image = builder.launch.container.image
    if image is not None and builder.build.is_official and parse_image(image.value).tag.startswith("server"):
        return host_and_port(builder, EVERY_INTERFACE, "8080")
    # The program's own default was 8080, and is 9931 in 1.0.
    version = builder.version
    return host_and_port(builder, LOOPBACK, "8080" if version is not None and version <= _KNOWN_ON_8080 else None)
