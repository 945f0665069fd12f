"""Projects that are not llama.cpp, and `smoke.commands`."""

import json
import tarfile
from pathlib import Path

import pytest
from helpers import need, recipe, write
from smoke_helpers import compile_c, statuses

SPEAK = """
#include <stdio.h>
#include <stdlib.h>
int main(int count, char ** words) {
    char line[99] = "usage: speak FILE";
    FILE * file = fopen(words[1], "r");
    if (file) fgets(line, sizeof line, file);
    printf("%s with devices %s\\n", line, getenv("HIP_VISIBLE_DEVICES"));
    return count > 2;
}
"""
PROJECT = {
    "CMakeLists.txt": "cmake_minimum_required(VERSION 3.14)\nproject(t C)\nadd_executable(speak main.c)\n",
    "main.c": SPEAK,
    "samples/one.txt": "from the tree",
}


@pytest.fixture
def project(repo):
    need("cmake", "ninja", "cc")
    repo.commit(PROJECT)
    return lambda smoke="{}": recipe(repo, extra=f"build: {{variant: cpu}}\nsmoke: {smoke}\n")


def test_a_project_without_llama_tools_is_tested_and_packaged(cli, project):
    write(".", {"mine.txt": "from the recipe"})
    commands = "[{run: [speak, mine.txt], expect: recipe.*-1}, {run: [speak, '{tree}/samples/one.txt'], expect: tree}]"
    outcome = cli("apply", project(f"{{commands: {commands}}}"), "--until", "package", "--json")
    assert "no llama-quantize" in outcome.check("reference model")["detail"]
    assert "GGML_NATIVE" not in outcome.text  # patchkit set it, so nobody has misspelt it
    with tarfile.open(outcome.json["packages"][0]) as archive:
        assert "r-cpu/bin/speak" in archive.getnames()
        manifest = json.load(archive.extractfile("r-cpu/manifest.json"))
    assert [check["status"] for check in manifest["smoke"] if check["kind"] == "command"] == ["passed", "passed"]


@pytest.mark.parametrize(("switch", "stays_native"), [("LLAMA_NATIVE", False), ("OWN_NATIVE", True)])
def test_a_package_is_not_tuned_to_this_cpu_in_silence(cli, repo, project, switch, stays_native):
    tuning = f'option({switch} "" ON)\nif ({switch})\ntarget_compile_options(speak PRIVATE -march=native)\nendif()\n'
    repo.commit({"CMakeLists.txt": PROJECT["CMakeLists.txt"] + tuning})
    outcome = cli("apply", project(), "--until", "package")
    assert ("-march=native" in Path(".patchkit/r/build/cpu/compile_commands.json").read_text()) == stays_native
    assert ("main.c is compiled with -march=native" in outcome.text) == stays_native
    assert "-march=native" not in cli("apply", "r.yaml", "--until", "build").text


def test_a_native_build_that_the_project_cannot_give_is_warned_of(cli, project):
    assert "do not use GGML_NATIVE" in cli("apply", project(), "--until", "build", "-DGGML_NATIVE=ON").text


def test_a_package_that_someone_changed_is_set_aside(cli, project):
    (package,) = cli("apply", project(), "--until", "package", "--json").json["packages"]
    cli("apply", "r.yaml", "--until", "package")
    Path(package).write_text("signed")
    cli("apply", "r.yaml", "--until", "package")
    (kept,) = (path for path in Path(".patchkit/r").rglob("r-cpu.tar.gz") if path.absolute() != Path(package))
    assert kept.read_text() == "signed"


def test_what_was_asked_of_such_a_project_must_hold(cli, project):
    commands = "[{run: [speak, a], expect: absent}, {run: [speak, a, b]}, {run: [speek]}]"
    outcome = cli("apply", project(f"{{types: [Q8_0], commands: {commands}}}"), "--require-gpu", "--json", code=7)
    assert "lacks 'absent'" in outcome.check("command speak a")["detail"]
    assert "exited with 1" in outcome.check("command speak a b")["detail"]
    assert "Did you mean 'speak'" in outcome.check("command speek")["detail"]
    assert outcome.check("reference model")["status"] == outcome.check("GPU execution")["status"] == "failed"


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("{expect: x}", "'run' is missing"),
        ("{run: []}", "names no tool"),
        ("{run: [/bin/sh]}", "not a plain name"),
        ("{run: speak --help}", "expected a list"),
        ("{run: [speak], expect: '('}", "not a regular expression"),
        ("{run: [speak], devices: gpus}", "Did you mean 'gpu'"),
    ],
)
def test_a_bad_command_is_refused(cli, repo, command, said):
    assert said in cli("check", recipe(repo, extra=f"smoke: {{commands: [{command}]}}\n", pin="main"), code=2).text


@pytest.mark.parametrize(
    ("body", "code", "said"),
    [
        ('warnx("failed to initialize ROCm: no ROCm-capable device"); raise(SIGSEGV)', 7, "killed by SIGSEGV"),
        ('warnx("error: no ROCm-capable device"); raise(SIGABRT)', 0, "started whisper-cli"),
        ("pause()", 7, "hung"),
        ('warnx("listening"); pause()', 0, "started whisper-cli"),
    ],
)
def test_a_program_must_start_though_it_may_need_a_gpu_or_not_end(cli, body, code, said):
    includes = "#include <err.h>\n#include <signal.h>\n#include <unistd.h>\n"
    compile_c("bin/whisper-cli", f"{includes}int main(void) {{ {body}; }}")
    assert said in cli("smoke", "bin", "--timeout", "2", code=code).text


def test_strangers_in_the_folder_are_not_started(cli, tmp_path):
    compile_c("bin/whisper-cli", "int main(void) { return -1; }")
    compile_c("bin/stranger", f'#include <stdio.h>\nint main(void) {{ fopen("{tmp_path}/started", "w"); }}')
    assert statuses(cli("smoke", "bin", "--json"), "binaries") == {"binaries": "passed"}
    assert not Path("started").exists()
    Path("bin/whisper-cli").unlink()
    assert "nor is any other program" in cli("smoke", "bin", code=7).text


def test_a_library_alone_must_load(cli):
    write("build", {"CMakeCache.txt": ""})
    compile_c("build/bin/libfork.so", "int answer(void) { return 42; }", "-shared", "-fPIC")
    assert "started libfork.so" in cli("smoke", "build").text
    compile_c("build/bin/libfork.so", "int absent(void); int answer(void) { return absent(); }", "-shared", "-fPIC")
    assert "undefined symbol: absent" in cli("smoke", "build", code=7).text
