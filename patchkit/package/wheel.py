"""A wheel: build it, give it a tag that is true, test it in a new environment, and only then publish."""

import os
import re
import shutil
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from patchkit.build.folder import BuildFolder
from patchkit.errors import BuildError, raise_if_disk_full
from patchkit.events import Recorder
from patchkit.package import needs
from patchkit.package.backend import PythonPackage, build_wheel
from patchkit.package.contents import BIN, Contents, names_in_bin, runtime_files
from patchkit.package.manifest import MANIFEST, Manifest
from patchkit.package.python_env import PythonEnv, python_in
from patchkit.recipe.smoke import Smoke
from patchkit.smoke.programs import elf_files, ggml_files, is_elf, is_library
from patchkit.smoke.request import InstalledWheel, SmokeRequest
from patchkit.smoke.run import run_smoke
from patchkit.support import process
from patchkit.support.files import shown

_OLDEST_MANYLINUX = (2, 17)
"""The oldest tag in common use."""
_MODULE_FILES = ("*.py", "*.cpython-*.so", "*.abi3.so")


def build_tag(built: BuildFolder) -> str:
    """Wheels for other targets would otherwise have one name. A build tag starts with a digit."""
    return "0" + re.sub(r"[^A-Za-z0-9]+", "_", built.folder.name)


@dataclass(frozen=True)
class WheelMaker:
    package: PythonPackage
    built: BuildFolder
    jobs: int
    offline: bool
    recorder: Recorder

    def make(self, dist: Path, manifest: Manifest, request: SmokeRequest) -> Path:
        """`request` is the smoke test that the plain build has passed."""
        with tempfile.TemporaryDirectory(prefix="patchkit-wheel-", dir=dist) as name:
            scratch = Path(name)
            self.recorder.info("building the Python package with its own backend")
            env = PythonEnv(scratch / "building", self.built, self.offline, self.recorder)
            env.create()
            plain = build_wheel(self.package, env, self.jobs, scratch)
            _wheel_tool("unpack", "--dest", scratch / "unpacked", plain)
            (root,) = (scratch / "unpacked").iterdir()
            modules = _modules(root)
            native = _native_folder(root, modules)
            manifest, libraries = self._complete(root, native, manifest)
            _wheel_tool("pack", "--build-number", build_tag(self.built), "--dest-dir", scratch, root)
            (untested,) = scratch.glob("*.whl")

            self.recorder.info("testing it in a new environment")
            testing = scratch / "testing"
            installed = replace(
                request,
                folder=env.install_apart(untested, testing) / native.relative_to(root),
                wanted=Smoke(simulate=()),  # the recipe's checks are for tools, which a wheel lacks
                job=f"{request.job} package".strip(),
                wheel=InstalledWheel(python_in(testing), modules),
                runtime=manifest.runtime,
                outside=self.built.folder,
            )
            run_smoke(installed, self.recorder)
            destination = untested.replace(dist / untested.name)
        size = f"{destination.stat().st_size / 1e6:.1f} MB"
        self.recorder.info(f"{shown(destination)}: {size}, for glibc {manifest.oldest_glibc} or newer")
        if libraries:
            self.recorder.notice(
                f"the wheel is not tagged manylinux, since it needs {', '.join(libraries)} to be installed"
            )
        return destination

    def _complete(self, root: Path, native: Path, manifest: Manifest) -> tuple[Manifest, list[str]]:
        """Adds the runtime, the manifest and the tag. Returns the libraries that are still needed of the machine."""
        if manifest.bundles_rocm:
            runtime = runtime_files(native, self.built.toolchain, self.built.build.gpu_targets)
            _copy_runtime(runtime, native, root)
            manifest = replace(manifest, runtime=names_in_bin(runtime))
        files = [path for path in root.rglob("*") if is_elf(path)]
        glibc = needs.oldest_glibc(files)
        libraries = needs.libraries_beyond_glibc(files)
        manifest = replace(manifest, oldest_glibc=".".join(map(str, glibc)))
        (information,) = root.glob("*.dist-info")
        (information / MANIFEST).write_bytes(manifest.to_bytes())
        _set_platform(information / "WHEEL", _platform_tag(glibc, libraries))
        return manifest, libraries


def _wheel_tool(*arguments: str | Path) -> None:
    result = process.run(process.Command([sys.executable, "-m", "wheel", *map(str, arguments)]))
    if not result.ok:
        raise_if_disk_full(result.output)
        raise BuildError(
            f"`wheel {arguments[0]}` failed on what the build backend made",
            "Build the package by hand with `pip wheel` to see what is wrong.",
            result.tail(),
        )


def _modules(root: Path) -> tuple[str, ...]:
    """What the wheel offers to import."""
    packages = [path.parent.name for path in root.glob("*/__init__.py")]
    files = [path.name.partition(".")[0] for pattern in _MODULE_FILES for path in root.glob(pattern)]
    return tuple(sorted(name for name in {*packages, *files} if name.isidentifier()))


def _native_folder(root: Path, modules: tuple[str, ...]) -> Path:
    """CMake may install a second copy of the libraries in a `lib` of its own, which nothing loads."""
    folders = [root, *sorted(path for path in root.rglob("*") if path.is_dir())]
    folders.sort(key=lambda folder: not any(folder.is_relative_to(root / name) for name in modules))
    for has_native_code in (_has_ggml_library, ggml_files, elf_files):
        for folder in folders:
            if has_native_code(folder):
                return folder
    hint = "Check that the source is a package that builds ggml, and that its backend reads CMAKE_ARGS."
    raise BuildError("the package's build backend made a wheel with no compiled code", hint)


def _has_ggml_library(folder: Path) -> bool:
    return any(map(is_library, ggml_files(folder)))


def _copy_runtime(runtime: Contents, native: Path, root: Path) -> None:
    for name, file in runtime.items():
        place = Path(os.path.normpath(native / os.path.relpath(name, BIN)))
        if not place.is_relative_to(root):
            raise BuildError(f"{place.name} would have to lie outside the wheel", "Leave out --bundle-rocm.")
        place.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, place)


def _platform_tag(glibc: tuple[int, ...], libraries: list[str]) -> str:
    """manylinux promises to run wherever glibc is new enough. No tag can say that ROCm must be there too."""
    if libraries:
        return "linux_x86_64"
    major, minor = max(glibc, _OLDEST_MANYLINUX)[:2]
    return f"manylinux_{major}_{minor}_x86_64"


def _set_platform(path: Path, platform: str) -> None:
    """`wheel pack` names the file after these tags. A backend that does not see the libraries calls its wheel pure."""
    text = re.sub(r"(?m)^(Tag: [^-]+-[^-]+)-.*", rf"\1-{platform}", path.read_text())
    text = re.sub(r"(?mi)^(Root-Is-Purelib:).*", r"\1 false", text)
    path.write_text("".join(dict.fromkeys(text.splitlines(keepends=True))))
