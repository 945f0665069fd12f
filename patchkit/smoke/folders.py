"""What can be told of a folder of binaries without a recipe."""

import re
from pathlib import Path

from patchkit.events import Recorder
from patchkit.smoke.binaries import Binaries
from patchkit.smoke.loader import linkage
from patchkit.smoke.programs import PERPLEXITY, elf_files, find_tool, ggml_files, has_llama_tools
from patchkit.support.files import decode
from patchkit.toolchain.discover import private_toolchains
from patchkit.toolchain.model import Toolchain

_START_SECONDS = 30


def binaries_in(given: Path) -> Path:
    """`given` may also be a source tree with its `build`, a build folder, an install prefix or an unpacked package."""
    candidates = [given, given / "bin", given / "build/bin"]
    for has_binaries in (has_llama_tools, ggml_files, elf_files):
        for folder in candidates:
            if has_binaries(folder):
                return folder
    return given


def source_of(compile_commands: Path | None) -> Path | None:
    """The tree that CMake was given for this build."""
    cache = compile_commands.with_name("CMakeCache.txt") if compile_commands else None
    if cache is None or not cache.is_file():
        return None
    named = re.search(r"(?m)^CMAKE_HOME_DIRECTORY:\w+=(.+)", decode(cache.read_bytes()))
    return Path(named[1]) if named else None


def compile_commands_near(binaries: Path) -> Path | None:
    for folder in (binaries, binaries.parent):
        if (folder / "compile_commands.json").is_file():
            return folder / "compile_commands.json"
    return None


def is_build_output(binaries: Path) -> bool:
    return compile_commands_near(binaries) is not None or (binaries.parent / "CMakeCache.txt").is_file()


def toolchain_for(binaries: Path, recorder: Recorder) -> Toolchain:
    """This machine, unless the binaries start only in a private toolchain."""
    private = private_toolchains()
    if not private or _starts(binaries, Toolchain()):
        return Toolchain()
    for toolchain in private:
        if _starts(binaries, toolchain):
            problem = "these binaries do not start outside the toolchain"
            recorder.warning(f"{problem}; they are tested in the private toolchain, {toolchain}")
            return toolchain
    return Toolchain()


def _starts(folder: Path, toolchain: Toolchain) -> bool:
    binaries = Binaries(folder, folder, toolchain, _START_SECONDS)
    # A tool may be a wrapper script, which only a run can judge.
    tool = find_tool(folder, PERPLEXITY)
    if tool and not binaries.run([tool, "--version"]).ok:
        return False
    # A run says nothing of a back end that is loaded at run time, since the tools do without one that cannot load.
    files = ggml_files(folder)
    if is_build_output(folder):
        files = elf_files(folder)
    libraries = linkage(binaries, files)
    return not libraries.missing and not libraries.outdated
