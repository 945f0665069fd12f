"""Looks a source distribution up in the user's package index."""

from dataclasses import dataclass
from urllib.parse import urlsplit

import pypi_simple
import requests
from packaging.version import InvalidVersion, Version

from patchkit.errors import SourceError
from patchkit.recipe.arguments import is_remote
from patchkit.source.download import NETWORK_ERRORS, TIMEOUT, local_path, network_failure, new_session
from patchkit.source.pip_settings import pip_setting


@dataclass(frozen=True)
class Release:
    version: str
    url: str
    sha256: str
    session: requests.Session


def _version(text: str | None) -> Version | None:
    try:
        return Version(text or "")
    except InvalidVersion:
        return None


def _sdists(project: str, index: str, session: requests.Session) -> list[pypi_simple.DistributionPackage]:
    if not is_remote(index):
        files = sorted(local_path(index).glob(f"{project}/*"))
        page = "".join(
            f'<a href="{file.absolute().as_uri()}">{file.name}</a>' for file in files if file.suffix != ".html"
        )
        packages = pypi_simple.ProjectPage.from_html(project, page).packages
    else:
        try:
            packages = pypi_simple.PyPISimple(index, session=session).get_project_page(project, TIMEOUT).packages
        except pypi_simple.NoSuchProjectError:
            return []
        except (*NETWORK_ERRORS, pypi_simple.UnsupportedContentTypeError, ValueError) as error:
            raise network_failure(index, error) from None
    return [package for package in packages if package.package_type == "sdist" and _version(package.version)]


def find_release(project: str, version: str | None, index: str | None = None, series: str = "") -> Release:
    """Without a version: the newest that starts with `series`, and is neither yanked nor a pre-release."""
    main = index or pip_setting("index-url") or pypi_simple.PYPI_SIMPLE_ENDPOINT
    known: set[Version] = set()
    for address in [main, *([] if index else pip_setting("extra-index-url").split())]:
        session = new_session(as_pip=True)
        offered = {Version(package.version or ""): package for package in _sdists(project, address, session)}
        known |= set(offered)
        current = [number for number, package in offered.items() if not package.is_yanked and not number.is_prerelease]
        current = [number for number in current if not series or f"{number}.".startswith(f"{series}.")]
        wanted = _version(version) if version else max(current, default=None)
        if wanted in offered:
            package = offered[wanted]
            return Release(
                package.version or "",
                _with_login(package.url, address),
                package.digests.get("sha256", ""),
                session,
            )
    if not known:
        raise SourceError(f"the package index has no source distribution of '{project}'", "Check the name.")
    newest = ", ".join(map(str, sorted(known)[-5:]))
    raise SourceError(
        f"'{project}' has no source distribution for version {version or series}", f"The newest are {newest}."
    )


def _with_login(url: str, index: str) -> str:
    """An index's credentials hold for its own host, and for no other."""
    file, home = urlsplit(url), urlsplit(index)
    is_same_host = (file.scheme, file.netloc) == (home.scheme, home.netloc.rpartition("@")[2])
    return file._replace(netloc=home.netloc).geturl() if is_same_host else url
