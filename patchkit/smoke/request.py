"""What a smoke test is asked to do."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from patchkit.recipe.build import Build
from patchkit.recipe.smoke import Smoke
from patchkit.smoke.history import History
from patchkit.toolchain.model import Toolchain

DEFAULT_TIMEOUT = 300.0
"""Seconds for one run of a tool. The slowest, a two-bit quantizer, takes ten on a slow machine."""
SLOW_TIMEOUT = 3600.0
"""For a model of the user's, which may have billions of weights, and for a launcher, which may be an emulator."""


@dataclass(frozen=True)
class InstalledWheel:
    python: Path
    """Of the environment that it is installed in."""
    modules: tuple[str, ...]


@dataclass(frozen=True)
class SmokeRequest:
    folder: Path
    toolchain: Toolchain = field(default_factory=Toolchain)
    build: Build | None = None
    """None where nothing says what the binaries were built as."""
    wanted: Smoke = field(default_factory=Smoke)
    job: str = ""
    is_build_output: bool = False
    """Every program in the folder is the project's. Otherwise it may be one such as /usr/bin."""
    compile_commands: Path | None = None
    """The simulator compiles the kernels anew, with these commands."""
    tree: Path | None = None
    model: Path | None = None
    require_gpu: bool = False
    launcher: tuple[str, ...] = ()
    """Put before each command that runs on the GPU."""
    timeout: float = DEFAULT_TIMEOUT
    wheel: InstalledWheel | None = None
    runtime: tuple[str, ...] = ()
    """For a package: the machine's libraries that were put in it. They must be loaded from there."""
    is_strict: bool = False
    """A latent fault fails the run."""
    is_thorough: bool = False
    is_of_operations_only: bool = False
    is_of_models_only: bool = False
    case: tuple[str, ...] = ()
    """An operation, and words such as `head=576`. Only the cases that have them all are tried."""
    repeat: str = ""
    """The command that repeats this test. It ends with the flag that takes a target."""
    patched: tuple[str, ...] = ()
    """The files of the tree that the patches touch."""
    build_tools: Callable[[], None] | None = None
    """For a build without GPU code, which has only ggml so far. It is called once the operations have been tried."""
    is_fresh: bool = False
    """For a build without GPU code: no result of an earlier run is used."""
    history: History = field(default_factory=History)
    """The run adds the cases that pass."""
    outside: Path | None = None
    """For a package: the build folder, from which nothing may be loaded."""
