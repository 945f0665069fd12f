"""A commit's submodules: which of them are wanted, and where they are fetched from."""

from dataclasses import dataclass
from pathlib import Path

from patchkit.errors import SourceError
from patchkit.recipe.arguments import is_relative_address, is_remote, joined_address, local_path, location_fault
from patchkit.recipe.source import Source
from patchkit.source.gitcommand import GitFailure, git
from patchkit.support.gitline import submodule_settings
from patchkit.support.trees import is_under


@dataclass(frozen=True)
class Submodule:
    path: str
    commit: str
    url: str
    is_optional: bool
    """It has `update = none`, so `git clone --recursive` leaves it out."""


def read_submodules(repository: Path, commit: str, pinned: dict[str, str]) -> list[Submodule]:
    """`pinned` gives each submodule's commit by its path."""
    if not pinned:
        return []
    try:
        listing = git(repository, "config", "-z", "--no-includes", "--list", "--blob", f"{commit}:.gitmodules")
    except GitFailure:
        listing = ""
    submodules = []
    by_path = submodule_settings(listing)
    for path, submodule_commit in pinned.items():
        settings = by_path.get(path, {})
        submodules.append(Submodule(path, submodule_commit, settings.get("url", ""), settings.get("update") == "none"))
    return submodules


def is_at_or_under(path: str, folder: str) -> bool:
    return is_under(f"{path}/", folder)


def is_wanted(submodule: Submodule, path: str, source: Source) -> bool:
    """`path` counts from the top of the source."""
    if not is_at_or_under(path, source.subdir) and not is_at_or_under(source.subdir, path):
        return False
    if source.submodules is None:
        return not submodule.is_optional or is_at_or_under(source.subdir, path)
    if any(is_at_or_under(named, path) for named in source.submodules):
        return True
    return not submodule.is_optional and any(is_under(path, named) for named in source.submodules)


def addresses(submodule: Submodule, parents: list[str]) -> list[str]:
    """`parents` are the addresses of the repository that holds it, the one that served first."""
    url = submodule.url
    fault = location_fault(url, "git")
    if is_remote(parents[0]) and not is_remote(url) and not is_relative_address(url):
        fault = "is a local path in a remote repository"
    if fault:
        raise SourceError(f"its address in .gitmodules, '{url}', {fault}")

    found = []
    if not is_remote(parents[0]):
        # A local clone's own checkout of the submodule comes first, so that it serves without a network.
        checkout = local_path(parents[0]) / submodule.path
        if (checkout / ".git").exists():
            found.append(str(checkout))
    if is_relative_address(url):
        return found + [joined_address(parent, url) for parent in parents]
    return [*found, url]
