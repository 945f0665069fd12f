"""Looks a source distribution up in the user's package index."""

from dataclasses import dataclass
from functools import partial
from urllib.parse import urlsplit

import pypi_simple
import requests
from packaging.version import InvalidVersion, Version
from pypi_simple import DistributionPackage

from patchkit.errors import SourceError
from patchkit.events import Recorder
from patchkit.recipe.arguments import is_remote, local_path
from patchkit.source.download import NETWORK_ERRORS, TIMEOUT, network_failure, new_session
from patchkit.source.pip_settings import pip_setting
from patchkit.source.retries import with_retries

_VERSIONS_SHOWN = 5


@dataclass(frozen=True)
class Release:
    version: str
    url: str
    sha256: str
    session: requests.Session


def find_release(project: str, version: str, index: str | None, series: str, recorder: Recorder) -> Release:
    """Without a version: the newest that starts with `series`. Without an index: pip's."""
    known: set[Version] = set()
    session = new_session(as_pip=True)
    for address in _indexes(index):
        offered = _sdists(with_retries(partial(_packages, project, address, session), recorder))
        known |= set(offered)
        wanted = _version(version) if version else _newest(offered, series)
        if wanted in offered:
            package = offered[wanted]
            url = _with_login(package.url, address)
            return Release(package.version or "", url, package.digests.get("sha256", ""), session)
    if not known:
        raise SourceError(f"the package index has no source distribution of '{project}'", "Check the name.")
    newest = ", ".join(map(str, sorted(known)[-_VERSIONS_SHOWN:]))
    raise SourceError(
        f"'{project}' has no source distribution for version {version or series}", f"The newest are {newest}."
    )


def _indexes(given: str | None) -> list[str]:
    if given:
        return [given]
    return [pip_setting("index-url") or pypi_simple.PYPI_SIMPLE_ENDPOINT, *pip_setting("extra-index-url").split()]


def _packages(project: str, index: str, session: requests.Session) -> list[DistributionPackage]:
    if not is_remote(index):
        files = [file for file in sorted(local_path(index).glob(f"{project}/*")) if file.suffix != ".html"]
        page = "".join(f'<a href="{file.absolute().as_uri()}">{file.name}</a>' for file in files)
        return pypi_simple.ProjectPage.from_html(project, page).packages
    try:
        return pypi_simple.PyPISimple(index, session=session).get_project_page(project, TIMEOUT).packages
    except pypi_simple.NoSuchProjectError:
        return []
    except (*NETWORK_ERRORS, pypi_simple.UnsupportedContentTypeError, ValueError) as error:
        raise network_failure(index, error) from None


def _sdists(packages: list[DistributionPackage]) -> dict[Version, DistributionPackage]:
    sdists = {}
    for package in packages:
        version = _version(package.version or "")
        if version and package.package_type == "sdist":
            sdists[version] = package
    return sdists


def _version(text: str) -> Version | None:
    try:
        return Version(text)
    except InvalidVersion:
        return None


def _newest(offered: dict[Version, DistributionPackage], series: str) -> Version | None:
    current = [version for version, package in offered.items() if not package.is_yanked and not version.is_prerelease]
    if series:
        current = [version for version in current if f"{version}.".startswith(f"{series}.")]
    return max(current, default=None)


def _with_login(url: str, index: str) -> str:
    """An index's credentials hold for its own host, and for no other."""
    file_address = urlsplit(url)
    index_address = urlsplit(index)
    index_host = index_address.netloc.rpartition("@")[2]
    if (file_address.scheme, file_address.netloc) != (index_address.scheme, index_host):
        return url
    return file_address._replace(netloc=index_address.netloc).geturl()
