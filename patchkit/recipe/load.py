"""Reads a recipe strictly."""

import os
import re
from dataclasses import replace
from pathlib import Path

from patchkit.errors import UsageError, suggest
from patchkit.recipe.arguments import name_fault
from patchkit.recipe.build import Build, check_build, read_build
from patchkit.recipe.files import read_files
from patchkit.recipe.matrix import read_matrix
from patchkit.recipe.model import FORMAT, Recipe
from patchkit.recipe.smoke import read_smoke
from patchkit.recipe.source import read_source
from patchkit.recipe.values import checked
from patchkit.recipe.waiver import Waiver
from patchkit.support import yamldoc
from patchkit.support.bundled import bundled_patches, bundled_recipes
from patchkit.support.yamldoc import Value

RECIPE_KEYS = ("patchkit", "name", "source", "files", "patches", "build", "matrix", "smoke", "scan")
WAIVER_KEYS = ("reason", "kind", "symbol", "file")


def bundled_recipe(given: str | os.PathLike[str]) -> Path | None:
    """The shipped recipe of that name: bare, or as its path in patchkit's repository."""
    path = Path(given)
    if path.parent in (Path(), Path("recipes")):
        return bundled_recipes().get(path.name.removesuffix(".yaml"))
    return None


def find_recipe(given: str | os.PathLike[str]) -> Path:
    """A path, or the name of a bundled recipe."""
    path = Path(given)
    if path.is_file():
        return path
    if bundled := bundled_recipe(path):
        return bundled
    problem = "this is a folder, not a recipe" if path.is_dir() else "no such recipe"
    siblings = [str(sibling) for sibling in path.parent.glob("*.y*ml")]
    raise UsageError(f"{given}: {problem}", suggest(str(given), [*siblings, *bundled_recipes()]))


def load_recipe(given: str | os.PathLike[str]) -> Recipe:
    return read_recipe(yamldoc.load(find_recipe(given)))


def read_recipe(document: Value) -> Recipe:
    path = document.file
    _check_format(document)
    keys = document.mapping(RECIPE_KEYS, required=["patchkit", "source"])
    name = _name(document, keys.get("name"))
    recipe = Recipe(path, name, read_source(keys["source"], path.parent))
    if "files" in keys:
        recipe = replace(recipe, files=read_files(keys["files"]))
    if "patches" in keys:
        recipe = replace(recipe, patches=tuple(map(patch_path, keys["patches"].items())))
    if "build" in keys:
        build = read_build(keys["build"])
        if "matrix" not in keys:  # else each job is checked, with what the matrix adds
            check_build(build, keys["build"].error)
        recipe = replace(recipe, build=build)
    if "matrix" in keys:
        recipe = replace(recipe, matrix=read_matrix(keys["matrix"], name, recipe.build or Build()))
    if "smoke" in keys:
        recipe = replace(recipe, smoke=read_smoke(keys["smoke"]))
    if "scan" in keys:
        recipe = replace(recipe, waivers=read_waivers(keys["scan"]))
    return recipe


def _name(document: Value, given: Value | None) -> str:
    if given:
        return checked(given, name_fault, "Give a plain name, with no slash.")
    stem = document.file.stem
    if name_fault(stem):
        raise document.error(f"the file's name, '{stem}', cannot name a folder", "Add 'name: ...'.")
    return stem


def _check_format(document: Value) -> None:
    """Before anything else: a newer format may have keys that this release does not know."""
    version = document.mapping().get("patchkit")
    if version is None or version.text() == str(FORMAT):
        return
    hint = f"Write 'patchkit: {FORMAT}'."
    if re.fullmatch(r"[0-9]{1,9}", version.text()) and int(version.text()) > FORMAT:
        hint = "Upgrade patchkit."
    raise version.error(f"format '{version.text()}' is not known; this release reads format {FORMAT}", hint)


def patch_path(value: Value) -> Path:
    path = value.file.parent / value.text().replace("\\", "/")
    if os.path.exists(path):
        return path.resolve()
    # `patches/NAME` is how a project names a folder of its own, and must not fall back on a bundled one.
    if not value.text().startswith(("patches/", "./")) and (shipped := bundled_patches(value.text())):
        return shipped
    raise value.error(
        f"'{value.text()}' does not exist", f"Paths are relative to the recipe's folder, {value.file.parent}."
    )


def read_waivers(scan: Value) -> tuple[Waiver, ...]:
    """`scan` is the mapping that holds `waive`."""
    keys = scan.mapping(["waive"])
    if "waive" not in keys:
        return ()
    return tuple(map(_read_waiver, keys["waive"].items()))


def _read_waiver(value: Value) -> Waiver:
    keys = value.mapping(WAIVER_KEYS, required=["reason"])
    if len(keys) == 1:
        raise value.error("this would waive every finding", "Add `kind`, `symbol` or `file`.")
    return Waiver(**{key: given.text() for key, given in keys.items()})
