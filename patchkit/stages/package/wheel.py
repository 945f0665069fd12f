"""The format `wheel`."""

from dataclasses import replace
from pathlib import Path

from patchkit.build.folder import BuildFolder
from patchkit.build.resources import cores
from patchkit.package.backend import PythonPackage, find_package
from patchkit.package.manifest import Manifest
from patchkit.package.wheel import WheelMaker, build_tag
from patchkit.project.session import Session
from patchkit.smoke.request import SmokeRequest


class WheelPacker:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._package = _python_package(session)

    def file_pattern(self, built: BuildFolder) -> str:
        return f"*-{build_tag(built)}-*.whl"

    def pack(self, dist: Path, built: BuildFolder, manifest: Manifest, request: SmokeRequest) -> Path:
        options = self._session.options
        maker = WheelMaker(self._package, built, options.jobs or cores(), options.offline, self._session.recorder)
        return maker.make(dist, manifest, request)


def _python_package(session: Session) -> PythonPackage:
    """Raises UsageError where the source is none."""
    tree = session.fetched.tree
    source = session.source_at(session.options.ref, "--ref")
    source = replace(source, subdir="", pin=session.fetched.pin, sha256=session.fetched.sha256)
    whole = session.fetcher.fetch(source).tree
    whole.require_whole("a wheel")
    return find_package(whole, tree.prefix.removeprefix(whole.prefix).strip("/"))
