"""The lines of /proc/meminfo, and of a cgroup's memory.stat. Several samples of the page cache give a range."""

from pinledger.logs.line_class import LineClass

NARROWER_REPORT = {"meminfo": "memory.stat"}
"""The whole host's page cache never stands in for a stale reading of one service's."""


def _meminfo(row: str, reading: str, *, is_hardware: bool = False) -> LineClass:
    """Return the class of a row of /proc/meminfo, whose `kB` are KiB."""
    pattern = rf"(?<!Node [0-9] )\b{row}: +(?P<{reading}>[0-9]+) kB"
    return LineClass(row, pattern, {reading: "KiB"}, () if is_hardware else None, "range", report="meminfo")


def _memory_stat(row: str, reading: str) -> LineClass:
    pattern = rf"^{row} (?P<{reading}>[0-9]+)$"
    return LineClass(row, pattern, {reading: "B"}, choose="range", report="memory.stat")


LINES = [
    _meminfo("MemTotal", "ram", is_hardware=True),
    _meminfo("MemAvailable", "mem_available"),
    _meminfo("Cached", "page_cache"),
    _meminfo("Shmem", "shmem"),
    _memory_stat("file", "page_cache"),
    # cgroup v1 counts the groups below only in its totals.
    _memory_stat("total_cache", "page_cache"),
    _memory_stat("cache", "page_cache"),
    _memory_stat("total_shmem", "shmem"),
    _memory_stat("shmem", "shmem"),
]
