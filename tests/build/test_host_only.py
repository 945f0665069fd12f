"""The launcher through which `verify` compiles."""

from pathlib import Path

from helpers import write

from patchkit.build.folder import BuildFolder
from patchkit.build.host_only import write_launcher
from patchkit.recipe.build import Build
from patchkit.support import process
from patchkit.support.trees import Folder

CHECKS = """\
#include <vector>
#if defined(__OPTIMIZE__) || defined(_GLIBCXX_ASSERTIONS)
#error it is optimised, or has checks that a release lacks
#endif
"""


def test_host_code_is_not_optimised_and_gains_no_checks_by_that(rocm):
    write(".", {"src/main.cpp": CHECKS, "build/.keep": ""})
    built = BuildFolder(Build(), rocm, Path("src").resolve(), Path("build").resolve(), is_host_only=True)
    launcher = write_launcher(built, Folder(built.source))
    result = process.run(built.command([str(launcher), "c++", "-O3", "-c", "../src/main.cpp"]))
    assert result.ok, result.output
