"""Builds the Python package around the patched tree, with the package's own build backend."""

import re
import shlex
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from patchkit.build.failure import tool_failure
from patchkit.build.folder import BuildFolder
from patchkit.build.variables import cmake_variables, launcher_variables
from patchkit.errors import UsageError
from patchkit.package.python_env import PythonEnv
from patchkit.source.snapshot import Snapshot
from patchkit.support.trees import Folder, is_under, parents

_LLAMA_SCRIPTS = b'"llama-cpp-scripts"'
"""The name in llama.cpp's own pyproject.toml, which builds no native code."""
_OF_THE_PLAIN_BUILD = ("CMAKE_RUNTIME_OUTPUT_DIRECTORY", "CMAKE_LIBRARY_OUTPUT_DIRECTORY")
"""The backend decides where its files go."""
# ccache follows no link. It is given each source at the path that the plain build gave it, and so has the object.
_LAUNCHER = """\
#!/bin/sh
link={link}
tree={tree}
for word; do
    shift
    case $word in *"$link"*) word=${{word%%"$link"*}}$tree${{word#*"$link"}} ;; esac
    set -- "$@" "$word"
done
exec {ccache} "$@"
"""


@dataclass(frozen=True)
class PythonPackage:
    files: Snapshot
    """As upstream has them."""
    tree_at: str
    """The folder among them that the recipe patches. Empty where that is the package itself."""


def find_package(whole: Snapshot, subdir: str) -> PythonPackage:
    """The outermost among the folders that lead to the tree."""
    for folder in dict.fromkeys(["", *parents(subdir), subdir]):
        files = whole.below(folder)
        if _is_package(files):
            return PythonPackage(files, subdir.removeprefix(folder).strip("/"))
    raise UsageError(
        "--format wheel needs a Python package, and the source has none that wraps the tree",
        "Make the package the recipe's source, with its llama.cpp as `subdir`; or drop --format.",
    )


def _is_package(files: Snapshot) -> bool:
    project = files.get("pyproject.toml")
    if project and _LLAMA_SCRIPTS not in project.data:
        return True
    return "setup.py" in files.manifest


def build_wheel(package: PythonPackage, env: PythonEnv, jobs: int, scratch: Path) -> Path:
    """Nothing of the build is left but the wheel, so its test cannot lean on anything else."""
    built = env.built
    source = scratch / "package"
    output = scratch / "plain"
    _lay_out(package, built.source, source)
    defines = cmake_variables(built, Folder(built.source))
    if package.tree_at:
        defines |= _launcher_variables(built, source / package.tree_at, scratch / "launcher")
    # Beside the plain build's folder, the sources have the same relative paths, and so the same keys in ccache.
    with tempfile.TemporaryDirectory(prefix="patchkit-wheel-", dir=built.folder.parent) as build:
        variables = {
            "CMAKE_ARGS": _cmake_arguments(defines),
            "CMAKE_GENERATOR": "Ninja",
            "CMAKE_BUILD_PARALLEL_LEVEL": str(jobs),
            "SKBUILD_BUILD_DIR": build,
        }
        if built.build.variant == "hipblas":
            variables["HIPCXX"] = built.toolchain.gpu_compiler
        # pip's cache would hand back a wheel that was built with other flags.
        flags = ["--verbose", "--no-deps", "--no-cache-dir", "--wheel-dir"]
        result = env.pip(["wheel", *flags, output, source], variables)
    log = built.folder / "patchkit-wheel.log"
    log.write_text(result.output)
    if not result.ok:
        raise tool_failure("the package's build backend failed", result.output, log, built.source, env.recorder)
    return min(output.glob("*.whl"))


def _lay_out(package: PythonPackage, patched: Path, folder: Path) -> None:
    """A copy, since backends write into the package's folder."""
    if not package.tree_at:
        shutil.copytree(patched, folder, symlinks=True)
        return
    for path in package.files.paths():
        if not is_under(path, package.tree_at):
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            package.files.copy(path, folder / path)
    (folder / package.tree_at).parent.mkdir(parents=True, exist_ok=True)
    (folder / package.tree_at).symlink_to(patched)


def _launcher_variables(built: BuildFolder, link: Path, script: Path) -> dict[str, str]:
    ccache = built.toolchain.which("ccache")
    if ccache is None:
        return {}
    paths = {"link": link, "tree": built.source, "ccache": ccache}
    script.write_text(_LAUNCHER.format_map({name: shlex.quote(str(path)) for name, path in paths.items()}))
    script.chmod(0o755)
    return {name: str(script) for name in launcher_variables(built.toolchain) if name not in built.build.cmake}


def _cmake_arguments(defines: Mapping[str, str]) -> str:
    """Some backends split this as a shell would, and others at spaces. So only what has to be is quoted."""
    words = []
    for name, value in defines.items():
        if name in _OF_THE_PLAIN_BUILD:
            continue
        word = f"-D{name}={value}"
        if re.search(r"""[\s'"\\]""", word):
            word = shlex.quote(word)
        words.append(word)
    return " ".join(words)
