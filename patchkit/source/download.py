"""Brings a file, from a URL or a path, into a folder of ours."""

import hashlib
import re
import shutil
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import requests
import urllib3

from patchkit.errors import SourceError
from patchkit.events import Recorder
from patchkit.recipe.arguments import is_remote
from patchkit.source.pip_settings import pip_setting
from patchkit.support import limits

TIMEOUT = (10, 60)
"""Seconds to connect, and to wait for more data."""
NETWORK_ERRORS = (requests.RequestException, urllib3.exceptions.HTTPError)


def local_path(location: str) -> Path:
    return Path(url2pathname(urlsplit(location).path) if location.startswith("file://") else location)


def new_session(as_pip: bool = False) -> requests.Session:
    session = requests.Session()
    if as_pip and (certificates := pip_setting("cert")):
        session.verify = certificates
    if as_pip and (proxy := pip_setting("proxy")):
        session.proxies = {"http": proxy, "https": proxy}
    return session


def network_failure(url: str, error: Exception) -> SourceError:
    response = getattr(error, "response", None)
    if response is not None:
        hint = "Put the credentials in ~/.netrc." if response.status_code in (401, 403) else "Check the address."
        return SourceError(f"{url}: the server answered {response.status_code} {response.reason}", hint)
    cause = re.findall(r"\[Errno -?\d+\] ([\w ]+)|(timed out|certificate verify failed|IncompleteRead)", str(error))
    reason = "".join(cause[-1]) if cause else type(error).__name__
    return SourceError(f"{url} cannot be reached: {reason}", "Check the network, or give a local copy with --source.")


def download(location: str, destination: Path, recorder: Recorder, session: requests.Session | None = None) -> str:
    """Returns the file's sha256."""
    if is_remote(location):
        _stream(location, destination, recorder, session or new_session())
    elif local_path(location).is_file():
        shutil.copyfile(local_path(location), destination)
    else:
        raise SourceError(f"{location}: no such file", "Check the path.")
    with destination.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _stream(url: str, destination: Path, recorder: Recorder, session: requests.Session) -> None:
    name = urlsplit(url).path.rpartition("/")[2]
    recorder.info(f"downloading {name}")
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
                        recorder.listener.progress(stream.tell(), int(length), name)
    except NETWORK_ERRORS as error:
        raise network_failure(url, error) from None
