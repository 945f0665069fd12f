"""A session for a plain checkout, which has no recipe."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path

from patchkit.errors import UsageError
from patchkit.events import Recorder
from patchkit.project.options import Options, StrPath
from patchkit.project.session import Session
from patchkit.recipe.build import Build
from patchkit.recipe.model import Recipe
from patchkit.recipe.source import Source, SourceKind
from patchkit.source.checkout import checkout_folder, snapshot_of
from patchkit.source.fetch import Fetched


class CheckoutSession(Session):
    def __init__(self, checkout: StrPath, options: Options, recorder: Recorder) -> None:
        for flag, value in {"--source": options.source, "--ref": options.ref, "--only": options.only}.items():
            if value:
                raise UsageError(f"{flag} is for a recipe, and this is a folder", "Drop the flag.")
        self._root = Path(checkout).resolve()
        work_dir = options.work_dir or checkout_folder(self._root) / "work"
        super().__init__(checkout, replace(options, work_dir=work_dir), recorder)
        self.options = options

    def _find_recipe(self, given: StrPath) -> Path:
        return self._root

    def _read_recipe(self, path: Path) -> Recipe:
        return Recipe(path, path.name, Source(SourceKind.GIT, str(path)), build=Build())

    @cached_property
    def _upstream(self) -> Fetched:
        return Fetched(snapshot_of(self._root), pin="")
