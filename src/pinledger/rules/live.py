"""The rules of `verify`, whose code is in the layer `live`."""

from pinledger.core.findings import Rule

DIFFERS = Rule(
    "live-differs",
    "error",
    "What is running differs from the repository.",
    "deploy these files and restart it, or change them to say what runs",
)
UNREACHED = Rule(
    "live-unreached",
    "error",
    "A server, its runtime or the host gave no answer, so it is not known to match the repository.",
    "run this on the server's host, or give its address with --url",
)
