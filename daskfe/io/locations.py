"""Paths and URLs: opening them, and saying why that failed."""

import asyncio
import os
import re
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import fsspec

from daskfe.errors import ComputeError, InputError, require
from daskfe.redaction import Location, is_url, redact, redact_within

__all__ = ["Location", "absolute", "is_url", "locate", "reaching", "redact"]

# With its own defaults the S3 client waits many minutes for a server that does not answer.
S3_PATIENCE = {"connect_timeout": 5, "read_timeout": 10}
# With one request in twenty failing, six attempts lose one request in 64 million.
ATTEMPTS = 6
_PASSING_FAULTS = (429, 500, 502, 503, 504)


def locate(location: Location) -> tuple[Any, str]:
    """The file system of a location, and the absolute path within it."""
    url = os.fspath(location)
    if not is_url(url):
        return fsspec.filesystem("file"), Path(url.removeprefix("file://")).expanduser().absolute().as_posix()
    if url.startswith(("http://", "https://")):
        require("aiohttp", "s3")
        own = fsspec.config.conf.get(url.partition(":")[0], {}).get("client_kwargs", {})
        return fsspec.core.url_to_fs(url, client_kwargs={"middlewares": (_retrying,)} | own)  # type: ignore[no-any-return]
    if not url.startswith(("s3://", "s3a://")):
        return fsspec.core.url_to_fs(url)  # type: ignore[no-any-return]
    if redact(url) != url:
        raise InputError(
            f"{redact(url)} was given with credentials or a query. Give the plain URL, and set "
            "AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL in the environment."
        )
    require("s3fs", "s3")
    own = fsspec.config.conf.get("s3", {}).get("config_kwargs", {})
    # botocore repeats requests that fail. s3fs repeats only those that break off, and multiplies the waits.
    attempts = {} if "AWS_MAX_ATTEMPTS" in os.environ else {"total_max_attempts": ATTEMPTS}
    config = S3_PATIENCE | {"retries": {"mode": "standard"} | attempts} | own
    files, path = fsspec.core.url_to_fs(url, config_kwargs=config, use_listings_cache=False)
    files.retries = 2
    return files, path


async def _retrying(request: Any, send: Callable[[Any], Awaitable[Any]]) -> Any:
    for attempt in range(ATTEMPTS - 1):
        if (response := await send(request)).status not in _PASSING_FAULTS:
            return response
        response.release()
        await asyncio.sleep(0.2 * 2**attempt)
    return await send(request)


def absolute(location: Location) -> str:
    """A spelling that means the same in another process or working folder."""
    return os.fspath(location) if is_url(location) else locate(location)[1]


@contextmanager
def reaching(location: Location, action: str = "read") -> Iterator[None]:
    """Turn a file system's failure into one message that is free of credentials."""
    try:
        yield
    except InputError, ComputeError:
        raise
    except Exception as error:
        # Each remote file system raises its own family of errors.
        if not isinstance(error, OSError) and not is_url(location):
            raise
        reason = getattr(error, "strerror", None) or f"{type(error).__name__}: {error}"
        for secret in _secrets(os.fspath(location)):
            reason = reason.replace(secret, "...")
        reason = redact_within(reason).rstrip(".")
        remedy = (
            "the address and the credentials" if is_url(location) else "the path, its rights and free space"
        )
        raise InputError(f"Cannot {action} {redact(location)}: {reason}. Check {remedy}.") from None


def _secrets(url: str) -> list[str]:
    return re.findall(r"://[^/:]*:(.+)@", url) + re.findall(r"\?(.+)", url) if is_url(url) else []
