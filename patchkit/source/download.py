"""Brings a file, from a URL or a path, into a folder of ours."""

import hashlib
import re
import shutil
from http import HTTPStatus
from pathlib import Path
from typing import Any, Self

import requests
import urllib3
from requests.adapters import HTTPAdapter

from patchkit.errors import SourceError
from patchkit.events import Recorder
from patchkit.recipe.arguments import is_remote, local_path
from patchkit.source import retries
from patchkit.source.pip_settings import pip_setting
from patchkit.support import limits

TIMEOUT = (10, 60)
"""Seconds to connect, and to wait for more data."""
NETWORK_ERRORS = (requests.RequestException, urllib3.exceptions.HTTPError)
_BUSY = frozenset([HTTPStatus.TOO_MANY_REQUESTS, *range(500, 600)])
# These strike while the body is read, when urllib3 can no longer repeat the request.
_BROKEN_BODY = (
    urllib3.exceptions.ProtocolError,
    urllib3.exceptions.ReadTimeoutError,
    urllib3.exceptions.SSLError,
    requests.exceptions.ChunkedEncodingError,
)
_REASON = re.compile(r"(?:\[Errno -?\d+\] )[\w ]+|timed out|certificate verify failed|closed connection|reset by peer")


class _Retry(urllib3.Retry):
    """Gives up on a server that asks for too long a wait, and takes a malformed Retry-After for none."""

    def parse_retry_after(self, retry_after: str) -> float:
        return retries.seconds_asked(retry_after)

    def increment(self, method: str | None = None, url: str | None = None, *rest: Any, **named: Any) -> Self:
        response = named.get("response")
        if response is not None and (self.get_retry_after(response) or 0) > retries.LONGEST_WAIT_SECONDS:
            raise urllib3.exceptions.MaxRetryError(named["_pool"], url)
        return super().increment(method, url, *rest, **named)


def new_session(as_pip: bool = False) -> requests.Session:
    session = requests.Session()
    retry = _Retry(
        total=retries.RETRIES,
        # An unknown host, a closed port and a bad certificate stay what they are.
        connect=0,
        other=0,
        status_forcelist=_BUSY,
        backoff_factor=retries.FIRST_WAIT_SECONDS,
        raise_on_status=False,
    )
    for scheme in ("http://", "https://"):
        session.mount(scheme, HTTPAdapter(max_retries=retry))
    if as_pip:
        session.verify = pip_setting("cert") or True
        if proxy := pip_setting("proxy"):
            session.proxies = {"http": proxy, "https": proxy}
    return session


def network_failure(url: str, error: Exception) -> SourceError:
    if isinstance(error, _BROKEN_BODY):
        return retries.PassingError(f"{url}: the connection was dropped before the file was whole")
    if isinstance(error, requests.HTTPError) and error.response is not None:
        return _refusal(url, error.response)
    reasons = _REASON.findall(str(error)) or [type(error).__name__]
    reason = reasons[-1].rpartition("] ")[2]
    return SourceError(f"{url} cannot be reached: {reason}", "Check the network, or give a local copy with --source.")


def _refusal(url: str, response: requests.Response) -> SourceError:
    if response.status_code in _BUSY:
        hint = retries.later_hint(retries.seconds_asked(response.headers.get("Retry-After", "")))
    elif response.status_code in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        hint = "Put the credentials in ~/.netrc."
    else:
        hint = "Check the address."
    return SourceError(f"{url}: the server answered {response.status_code} {response.reason}", hint)


def file_name(location: str) -> str:
    return location.partition("?")[0].rpartition("/")[2]


def download(location: str, destination: Path, recorder: Recorder, session: requests.Session | None = None) -> str:
    """Returns the file's sha256."""
    if is_remote(location):
        recorder.info(f"downloading {file_name(location)}")
        retries.with_retries(lambda: _stream(location, destination, recorder, session or new_session()), recorder)
    elif local_path(location).is_file():
        shutil.copyfile(local_path(location), destination)
    else:
        raise SourceError(f"{location}: no such file", "Check the path.")
    with destination.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _stream(url: str, destination: Path, recorder: Recorder, session: requests.Session) -> None:
    try:
        # A .tar.gz must arrive as it is, even from a server that calls the compression an encoding.
        with session.get(url, stream=True, timeout=TIMEOUT, headers={"Accept-Encoding": "identity"}) as response:
            response.raise_for_status()
            length = response.headers.get("Content-Length", "")
            with destination.open("wb") as stream:
                for chunk in response.raw.stream(limits.MIB, decode_content=False):
                    stream.write(chunk)
                    if stream.tell() > limits.UNPACKED_BYTES:
                        raise SourceError(f"{url} is larger than the limit", "Check the address.")
                    if length.isdigit():
                        recorder.listener.progress(stream.tell(), int(length), file_name(url))
    except NETWORK_ERRORS as error:
        raise network_failure(url, error) from None
