"""Reads the start of a model's files, on this machine or by range request."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Protocol
from urllib.parse import urlsplit

from huggingface_hub import constants
from huggingface_hub.errors import HFValidationError
from huggingface_hub.utils import get_session, httpx

from pinledger.lock.errors import ModelError, StatusError
from pinledger.repo.workspace import LFS_POINTER

TIMEOUT_SECONDS = 15
LARGEST_HEADER = 100_000_000
"""The limit of the safetensors format, and five times the largest vocabulary in a GGUF."""
_FIRST_READ, _LARGEST_READ = 2**16, 2**22


class ModelFile(Protocol):
    name: str
    """What messages call it. It is never a path on this machine."""

    def read(self, start: int, length: int) -> tuple[bytes, int]:
        """Return up to `length` bytes from `start`, and the size of the whole file. Raises ModelError."""


class LocalFile:
    def __init__(self, path: str, name: str = "") -> None:
        self.path, self.name = path, name or os.path.basename(path)

    def read(self, start: int, length: int) -> tuple[bytes, int]:
        try:
            status = os.stat(self.path)
            if not stat.S_ISREG(status.st_mode):
                raise ModelError(f"{self.name} is not a file")
            with open(self.path, "rb") as stream:
                stream.seek(start)
                return stream.read(length), status.st_size
        except FileNotFoundError:
            raise ModelError(f"{self.name} is missing", "finish downloading the model") from None
        except OSError as error:
            raise ModelError(f"cannot read {self.name}: {str(error.strerror).lower()}") from None


class RemoteFile:
    def __init__(self, url: str, name: str, headers: Mapping[str, str] | None = None) -> None:
        self.url, self.name, self.headers = url, name, headers or {}

    def read(self, start: int, length: int) -> tuple[bytes, int]:
        headers = {**self.headers, "Range": f"bytes={start}-{start + length - 1}", "Accept-Encoding": "identity"}
        host = urlsplit(self.url).hostname or "its host"
        with reaching(host), get_session().stream("GET", self.url, headers=headers, timeout=TIMEOUT_SECONDS) as answer:
            if answer.status_code == 416:  # the range starts at the end of the file
                return b"", start
            if answer.status_code not in (200, 206):
                raise StatusError(host, answer.status_code, self.name)
            # A server that ignores ranges sends the whole file, of which only the start is taken.
            skipped = start if answer.status_code == 200 else 0
            data = bytearray()
            for chunk in answer.iter_bytes():
                data += chunk
                if len(data) > skipped + length:
                    break
            size = answer.headers.get("Content-Length" if answer.status_code == 200 else "Content-Range", "")
            if not (size := size.rpartition("/")[2]).isdecimal() and len(data) >= skipped + length:
                raise ModelError(f"{host} does not say how large {self.name} is")
            return bytes(data[skipped : skipped + length]), int(size) if size.isdecimal() else start - skipped + len(
                data
            )


@contextmanager
def reaching(host: str) -> Iterator[None]:
    """Turn a failure of the network in the block into a ModelError, and let no request out while offline."""
    if constants.HF_HUB_OFFLINE:
        raise ModelError(f"it is not on this machine, and HF_HUB_OFFLINE rules out {host}", "unset HF_HUB_OFFLINE")
    try:
        yield
    except httpx.HTTPStatusError as error:
        raise StatusError(host, error.response.status_code, "it") from None
    except (httpx.InvalidURL, HFValidationError):
        raise ModelError("that is not a valid name or address", "correct it") from None
    except httpx.RequestError as error:
        cause = "did not answer in time" if isinstance(error, httpx.TimeoutException) else "cannot be reached"
        raise ModelError(f"{host} {cause}", "check the network, then run `pinledger lock` again") from None


class FileStart:
    """The start of a file, of which more is fetched as its header is parsed."""

    def __init__(self, file: ModelFile) -> None:
        self.file = file
        first, self.size = file.read(0, _FIRST_READ)
        self.data = bytearray(first)
        if first.startswith(LFS_POINTER.encode()):
            raise ModelError(f"{file.name} is a Git LFS pointer, not the file", "run `git lfs pull`")

    def reach(self, end: int, *, is_last: bool = False) -> None:
        """Make `data` hold the first `end` bytes. Raises ModelError if the file is shorter, or `end` is absurd."""
        if end <= len(self.data):
            return
        if end > LARGEST_HEADER:
            raise self.damaged(f"its header claims more than {LARGEST_HEADER // 10**6} MB")
        if end <= self.size:
            ahead = 0 if is_last else min(len(self.data), _LARGEST_READ)
            self.data += self.file.read(len(self.data), max(end - len(self.data), ahead))[0]
        if end > len(self.data):
            raise self.damaged(f"it is truncated within its header, at {self.size:,} bytes")

    def require_size(self, size: int) -> None:
        """Raise ModelError unless the file is long enough for the tensors that its header lists."""
        if self.size < size:
            raise self.damaged(f"it is truncated: its header describes {size:,} bytes, and it has {self.size:,}")

    def damaged(self, cause: str) -> ModelError:
        return ModelError(f"{self.file.name} cannot be used: {cause}", "download it again")
