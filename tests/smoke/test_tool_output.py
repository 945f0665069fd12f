"""What is read from a tool's help, its log and its last words."""

from pathlib import Path

import pytest
from helpers import write
from smoke_helpers import compile_c, script, verdict_of

from patchkit.smoke import loader, programs
from patchkit.smoke.aborts import read_abort
from patchkit.smoke.binaries import Binaries, tool_failed
from patchkit.smoke.folders import binaries_in, compile_commands_near, is_build_output, source_of
from patchkit.smoke.llama import logs
from patchkit.smoke.llama.tools import Usage, read_usage
from patchkit.smoke.startup import Startup
from patchkit.support.process import Completed


@pytest.mark.parametrize(
    ("code", "output", "expected"),
    [
        (1, "\n", "exited with 1: it printed nothing"),
        (1, "first\n\nmiddle\nlast\n\n", "exited with 1: last"),
        (1, "hello\n0.01.2 E invalid model\nerror again", "exited with 1: invalid model"),
        (1, "failed to initialize ROCm: none\nbye", "exited with 1: bye"),
        (1, "a.cu:9: ROCm error\nROCm error: odd", "exited with 1: ROCm error: odd"),
        (-11, "bye", "was killed by SIGSEGV: bye"),
    ],
)
def test_the_line_with_the_cause_is_quoted(code, output, expected):
    assert str(tool_failed("tool", Completed(code, output))) == f"tool {expected}"


def test_only_a_killed_tool_has_aborted_and_it_did_so_at_its_last_place():
    output = "a.c:1: a note\nGGML_ASSERT: b.c:2: x > 0 \n"
    assert tool_failed("tool", Completed(-6, output)).abort == ("b.c", 2, "x > 0")
    assert tool_failed("tool", Completed(1, output)).abort is None
    assert read_abort("no place") is None


def test_flags_follow_the_help():
    new = Usage(
        "--log-verbosity --no-warmup --list-devices --flash-attn [on|off] --split-mode layer --tensor-split row"
    )
    assert new.placement(on_gpu=False) == ["-lv", "4", "--no-warmup", "--device", "none", "-ngl", "0"]
    assert new.kv_cache("q8_0", "f16") == ["-ctk", "q8_0", "-ctv", "f16", "-fa", "on"]
    assert (new.flash_attention(is_on=False), new.split_modes()) == (["-fa", "off"], ["layer"])
    old = Usage("")
    assert (old.placement(on_gpu=False), old.flash_attention(is_on=False), old.split_modes()) == (["-ngl", "0"], [], [])


@pytest.mark.parametrize(
    ("body", "runs", "expected"),
    [
        ("echo --port; exit 1", 1, Usage("--port\n")),
        ("echo --port; exit 2", 1, "Failed: tool exited with 2: --port"),
        ("echo cut", 3, "Failed: tool exits with 0, but prints no usage"),
    ],
)
def test_a_help_that_was_cut_short_is_asked_for_again(body, runs, expected):
    script("tool", f"echo >> runs; {body}")
    assert verdict_of(read_usage, Binaries(Path.cwd(), Path.cwd()), Path("tool").absolute(), "--port") == expected
    assert len(Path("runs").read_text()) == runs


def test_the_device_is_the_one_with_most_weights_and_the_last_count_decides():
    sizes = {"ROCm0": 1, "ROCm1": 2, "ROCm2": 0, "CPU_Mapped": 9}
    log = "".join(f"load_tensors: {name} model buffer size = {size}.00 MiB\n" for name, size in sizes.items())
    assert logs.device_buffers(log) == {"ROCm0": 1, "ROCm1": 2}
    assert logs.device_in(log) is None
    log += "Device 0: Other, gfx\nusing device ROCm1 (A card) - 9 MiB free\n"
    log += "offloaded 1/3 layers\noffloaded 2/3 layers\noffloaded 3/3 layers"
    assert logs.require_full_offload(log) == logs.Device("ROCm1", "A card", 2)


def test_the_first_wrong_type_of_the_cache_is_named():
    assert verdict_of(logs.require_kv_cache, "K (f16) K (f32)", "q8_0") == "Failed: K is kept as f16, not as q8_0"


def test_the_loaders_report_is_read_file_by_file():
    report = "\tliba.so => not found\n/two:\n\tlibb.so => not found\n\tlibc.so => /lib/../usr/libc.so (0x1)\n"
    write(".", {"report": report + "/two: version `X_1' not found\n"})
    script("bin/ldd", "cat report")
    binaries = Binaries(Path.cwd(), Path.cwd(), env={"PATH": f"{Path.cwd()}/bin:/usr/bin:/bin"})
    found = loader.linkage(binaries, [Path("/one"), Path("/two")])
    assert [(one.needed_by.name, one.library) for one in found.missing] == [("one", "liba.so"), ("two", "libb.so")]
    assert (found.found, found.outdated) == ([Path("/usr/libc.so")], ["/two: version `X_1' not found"])
    assert loader.linkage(binaries, []) == loader.Linkage()


def test_what_a_file_in_a_folder_is():
    source = "void other(void); void ggml_init(void) { other(); }"
    library = compile_c("bin/libown.so", source, "-shared", "-fPIC", "-Wl,-rpath,/a:/b")
    stranger = compile_c("bin/stranger", "int main() {}")
    named = compile_c("bin/llama-x", "int main() {}")
    compile_c("bin/object.o", "int x;", "-c")
    library.chmod(0o644)
    script("bin/script", "ggml_init")
    write(".", {"bin/empty": ""})
    assert programs.elf_files(Path("bin")) == [library, named, stranger]
    assert programs.ggml_files(Path("bin")) == [library, named]
    assert [programs.exports(library, name) for name in ("ggml_init", "other", "absent")] == [True, False, False]
    assert not programs.exports(Path("bin/script"), "ggml_init")
    assert (programs.holds(Path("bin/empty"), b"x"), programs.holds(Path("bin/script"), b"#!")) == (False, True)
    assert [programs.search_path(path) for path in (library, stranger, Path("bin/script"))] == [["/a", "/b"], [], []]
    assert not programs.is_elf(Path("bin"))


def test_a_bare_quantize_is_llamas_only_beside_perplexity():
    folders = {"a": "quantize", "b": "perplexity", "c": "llama-quantize"}
    write(".", {f"{folder}/{name}": "" for folder, name in folders.items()})
    assert [programs.has_llama_tools(Path(folder)) for folder in folders] == [False, True, True]


def test_what_lies_around_a_folder_of_binaries():
    write(
        ".", {"tree/build/bin/llama-quantize": "", "tree/build/compile_commands.json": "[]", "other/CMakeCache.txt": ""}
    )
    binaries = binaries_in(Path("tree"))
    commands = compile_commands_near(binaries)
    assert (binaries, commands) == (Path("tree/build/bin"), Path("tree/build/compile_commands.json"))
    assert source_of(commands) is source_of(None) is None
    write(".", {"tree/build/CMakeCache.txt": "CMAKE_HOME_DIRECTORY:INTERNAL=/the/tree\n"})
    assert source_of(commands) == Path("/the/tree")
    Path("tree/build/CMakeCache.txt").unlink()
    assert [is_build_output(path) for path in (binaries, Path("other/bin"), Path("tree"))] == [True, True, False]


def test_a_start_says_what_it_started():
    assert str(Startup((), (Path("a.so"),), ())) == "the libraries of 1 file resolve"
    assert str(Startup((Path("tool"),), (), ())) == "started tool; the libraries of 0 files resolve"
