"""What is read from a tree: the switches of its CMake files, its headers, and its macros."""

import pytest
from helpers import write
from scanning import CUDA

from patchkit.commands.demo import TOY
from patchkit.ggml.expansion import expanded, macro_uses
from patchkit.ggml.hipview import HipView
from patchkit.ggml.layout import Layout, find_layout
from patchkit.ggml.options import backend_switches
from patchkit.ggml.setting import Setting
from patchkit.support.trees import Entry, Folder, Overlay
from patchkit.syntax.c.conditions import Liveness

TURNS_ON = "set(GGML_HIP ON)\nendif()"


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("option(GGML_HIP x)\noption(GGML_HIPBLAS x)\noption(SD_HIP x)\noption(OTHER x)", "GGML_HIP SD_HIP"),
        (f"option(GGML_MUSA x)\noption(FAST x)\nif(GGML_MUSA OR FAST)\n{TURNS_ON}", "FAST"),
        (f"option(FAST x)\noption(WITH_AMD x)\nif(FAST OR WITH_AMD)\n{TURNS_ON}", "WITH_AMD"),
        (f"option(GPU x)\noption(WITH_AMD x)\nif(GPU AND WITH_AMD)\n{TURNS_ON}", "GPU WITH_AMD"),
        (f"option(WITH_AMD x)\noption(GPU x)\nif(GPU AND WITH_AMD)\n{TURNS_ON}", "GPU WITH_AMD"),
        (f"option(GPU x)\noption(FAST x)\nif(GPU AND FAST)\n{TURNS_ON}", ""),
        (f'set(GPU cpu CACHE STRING x)\nif(GPU STREQUAL "any" OR GPU STREQUAL "rocm")\n{TURNS_ON}', "GPU=rocm"),
        (f'set(GPU cpu CACHE STRING x)\nif(GPU STREQUAL "any")\n{TURNS_ON}', ""),
        (f"set(WITH_AMD OFF CACHE BOOL x FORCE)\nset(ON_AMD)\nif(WITH_AMD OR ON_AMD)\n{TURNS_ON}", ""),
        ("option(WITH_AMD x)\nset(GGML_HIP ON)", ""),
    ],
)
def test_the_switches_that_turn_hip_on(script, expected):
    switches = backend_switches(Folder(write("tree", {"CMakeLists.txt": script})), None, "hipblas")
    assert sorted(f"{name}={value}".removesuffix("=ON") for name, value in switches.items()) == expected.split()


@pytest.mark.parametrize(("sources", "expected"), [("ggml", {"GGML_HIP": "ON"}), ("src", {})])
def test_options_stand_beside_the_sources_unless_those_are_in_src(sources, expected):
    tree = Folder(write("tree", {f"{sources}/CMakeLists.txt": "option(GGML_HIP x)"}))
    assert backend_switches(tree, Layout(sources), "hipblas") == expected


def view_with(source, **headers):
    files = {"extra.cu": source} | {f"{name}.h": text for name, text in headers.items()}
    tree = Overlay(Folder(TOY), {f"{CUDA}/{name}": Entry(text.encode()) for name, text in files.items()})
    return HipView(tree, find_layout(tree), Setting(rocm="7.2"))


@pytest.mark.parametrize(("pragma", "expected"), [("once", Liveness.DEAD), ("other", Liveness.LIVE)])
def test_only_pragma_once_keeps_a_header_from_being_read_again(pragma, expected):
    header = f"#pragma {pragma}\n#ifdef SEEN\n#define TWICE\n#endif\n#define SEEN\n"
    assert view_with('#include "a.h"\n#include "a.h"\n', a=header).defined("TWICE") == expected


def test_a_header_that_includes_itself_ends():
    assert view_with('#include "a.h"\n', a='#include "a.h"\n#define AFTER\n').defined("AFTER") == Liveness.LIVE


def test_an_include_is_as_live_as_its_surest_reading():
    source = '#if __has_feature(x)\n#include "a.h"\n#endif\n#define AGAIN\n#include "a.h"\n'
    (include,) = [one for one in view_with(source, a="#include <list>\n").includes.values() if one.header == "list"]
    assert include.place.liveness == Liveness.LIVE


MACROS = """\
#define ONE 1
#define SELF SELF + ONE
#define CALL(f, ...) f##_x(__VA_ARGS__)
#if __has_feature(x)
#define EITHER a
#else
#define EITHER longer
#endif
#define RUN(n) run<n>()
#define ALL RUN(1)
RUN(2);ALL;
"""


@pytest.mark.parametrize(
    ("code", "expected", "certainty"),
    [
        ("x SELF", "x SELF + 1", Liveness.LIVE),
        ("CALL(g, ONE, 2);ONE", "g_x(1, 2);1", Liveness.LIVE),
        ("CALL(g)", "g_x()", Liveness.LIVE),
        ("CALL ONE", "CALL 1", Liveness.LIVE),
        ("EITHER", "longer", Liveness.MAYBE),
    ],
)
def test_macros_are_written_out(code, expected, certainty):
    found, liveness = expanded(view_with(MACROS), code)
    assert (found.split(), liveness) == (expected.split(), certainty)


def test_the_uses_of_macros_that_lead_to_a_name():
    uses = macro_uses(view_with(MACROS), "run")
    assert [place.file.code[place.offset : end] for place, end in uses] == ["RUN(2)", "ALL"]


def test_a_name_is_found_only_as_a_whole_word():
    assert view_with("run;xrun;runx;run").files[f"{CUDA}/extra.cu"].offsets_of("run") == [0, 14]
