"""Reads what a person pastes to name a fork: a URL, the page of a branch, a path, an archive, or a PyPI name."""

import os
import re
from urllib.parse import unquote

from patchkit.errors import UsageError
from patchkit.project.session import checked_location, checked_ref
from patchkit.recipe.arguments import word_fault
from patchkit.recipe.source import Source, SourceKind
from patchkit.source.fetch import ARCHIVE_NAME, Fetcher
from patchkit.source.mirror import open_mirror
from patchkit.support.files import path_fault

# The pages of GitHub, GitLab and Forgejo that show one revision.
_PAGE = re.compile(
    r"(?P<repository>.+?)(?:/-)?/(?:tree|commit|commits|src/branch|src/commit|releases/tag)"
    r"/(?P<rest>[^?#]+?)/?(?:[?#].*)?"
)
_REVIEW_PAGE = re.compile(
    r"(?P<repository>\w+://.+?)(?:/-)?/(?P<kind>pulls?|merge_requests)/(?P<number>\d+)(?:[/?#.].*)?"
)
_PYPI_FORMS = (
    re.compile(r"pypi:(?P<name>[^=]+)(?:==(?P<version>.+))?"),
    re.compile(r"https?://[^/]+/project/(?P<name>[^/]+)/?(?P<version>[^/]+)?/?"),
)


def kind_of(address: str) -> SourceKind:
    if _pypi_release(address):
        return SourceKind.PYPI
    if ARCHIVE_NAME.search(address) and not os.path.isdir(address):
        return SourceKind.ARCHIVE
    return SourceKind.GIT


def source_at(address: str, ref: str, fetcher: Fetcher) -> Source:
    """`ref`, unless it is empty, takes the place of any revision that the address names."""
    if release := _pypi_release(address):
        return _pypi_source(release["name"], ref or release["version"] or "")
    if kind_of(address) == SourceKind.ARCHIVE:
        if ref:
            raise UsageError("--ref does not apply to an archive", "Drop it, or give the address of that revision.")
        return Source(SourceKind.ARCHIVE, checked_location(address, SourceKind.ARCHIVE, "SOURCE"))
    return _git_source(address, ref, fetcher)


def review_page(address: str) -> tuple[str, str] | None:
    """The repository and the ref of a pull request, from the address of its page."""
    page = _REVIEW_PAGE.fullmatch(address)
    if page is None or _PAGE.fullmatch(page["repository"]):  # a branch or a folder may be named so
        return None
    kind = "merge-requests" if page["kind"] == "merge_requests" else "pull"
    return page["repository"], f"refs/{kind}/{page['number']}/head"


def commit_page(address: str) -> tuple[str, str] | None:
    """The same for a commit."""
    page = _PAGE.fullmatch(address)
    return (page["repository"], page["rest"]) if page and "://" in address else None


def recipe_name(source: Source) -> str:
    path = source.location.partition("?")[0].rstrip("/").removesuffix("/.git")
    last = re.split(r"[/:]", path)[-1]
    stem = re.sub(r"\.(git|tar\.\w+|tgz|tar|zip)$", "", last)
    return re.sub(r"[^\w.-]+", "-", stem).strip(".-") + "-rocm"


def _pypi_release(address: str) -> re.Match[str] | None:
    for form in _PYPI_FORMS:
        if release := form.fullmatch(address):
            return release
    return None


def _pypi_source(name: str, version: str) -> Source:
    if word_fault(name):
        raise UsageError(f"'{name}' is not the name of a project", "Write pypi:NAME or pypi:NAME==VERSION.")
    if version:
        checked_ref(version, "the version")
    return Source(SourceKind.PYPI, name, version)


def _git_source(address: str, ref: str, fetcher: Fetcher) -> Source:
    if request := review_page(address):
        address, ref = request[0], ref or request[1]
    page = None if os.path.exists(address) else _PAGE.fullmatch(address)
    location = checked_location(page["repository"] if page else address, SourceKind.GIT, "SOURCE")
    with open_mirror(fetcher.mirror or location, fetcher.offline, fetcher.recorder) as mirror:
        refs = mirror.refs
        track = mirror.default_branch()
    named = folder = ""
    if page:
        named, folder = _revision_and_folder(unquote(page["rest"]), {*refs, *(name.split("/", 2)[-1] for name in refs)})
    for name in (named, ref):
        branch = name.removeprefix("refs/heads/")
        if f"refs/heads/{branch}" in refs or (branch.startswith("refs/") and not branch.startswith("refs/tags/")):
            track = branch
    if path_fault(folder):
        folder = ""
    return Source(SourceKind.GIT, location, ref or named or "HEAD", track, subdir=folder)


def _revision_and_folder(text: str, known: set[str]) -> tuple[str, str]:
    """A branch's name may hold slashes, and a folder may follow it. The longest known name wins."""
    parts = text.split("/")
    for count in range(len(parts), 0, -1):
        revision = "/".join(parts[:count])
        if revision in known:
            return checked_ref(revision, "SOURCE"), "/".join(parts[count:])
    return checked_ref(text, "SOURCE"), ""
