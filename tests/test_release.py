"""What a release offered keeps working, and what it stored still opens. scripts/freeze_release.py made the fixtures."""

import json
import shutil
import subprocess
from pathlib import Path

import freeze_release
import pytest
from freeze_release import numbered_lines
from helpers import CHECKOUT, RULES, contents, recipe, write

import patchkit
from patchkit.support.files import encode

RELEASES = CHECKOUT / "tests/fixtures/releases"
INTERFACES = {path.parent.name: json.loads(path.read_text()) for path in sorted(RELEASES.glob("*/interface.json"))}
SRC = Path(".patchkit/r/src")


def each(part):
    return pytest.mark.parametrize(
        ("release", "name"), [(key, name) for key in INTERFACES for name in INTERFACES[key][part]]
    )


@pytest.fixture(params=INTERFACES)
def restore(request):
    def scene(title):
        freeze_release.make_upstream(Path("upstream"))
        for name, file in json.loads((RELEASES / request.param / f"{title}.json").read_text()).items():
            write(".", {name: encode(file["text"].replace(freeze_release.ROOT, str(Path.cwd())))})
            Path(name).chmod(0o755 if file["executable"] else 0o644)

    return scene


@each("commands")
def test_commands_and_flags(release, name):
    then, now = INTERFACES[release]["commands"][name], freeze_release.interface()["commands"][name]
    assert now["arguments"] == then["arguments"]
    for flag, shape in then["options"].items():
        today = now["options"][flag]
        assert (today["switch"], today["many"]) == (shape["switch"], shape["many"]), flag
        assert today["required"] <= shape["required"], flag
        assert not today["choices"] or set(shape["choices"] or [None]) <= set(today["choices"]), flag
    assert not any(shape["required"] for flag, shape in now["options"].items() if flag not in then["options"])


def assert_still_callable(then, now):
    positional = [parameter for parameter in then if parameter["kind"] != "KEYWORD_ONLY"]
    assert now[: len(positional)] == positional
    assert [parameter for parameter in then if parameter not in now] == []
    assert all(parameter["default"] for parameter in now if parameter not in then)


@each("python")
def test_public_names_and_signatures(release, name):
    assert name in patchkit.__all__
    assert name in dir(patchkit)
    then, now = INTERFACES[release]["python"][name], freeze_release.public(getattr(patchkit, name))
    assert now.get("exit_code") == then.get("exit_code")
    assert now.get("members", {}).items() >= then.get("members", {}).items()
    assert_still_callable(then.get("parameters", []), now.get("parameters", []))
    for method, parameters in then.get("methods", {}).items():
        assert_still_callable(parameters, now["methods"][method])


def released_fields(name):
    return {parameter["name"] for one in INTERFACES.values() for parameter in one["python"][name]["parameters"]}


def test_json_fields(cli, fork):
    report = cli("check", recipe(fork, [RULES], "build: {variant: cpu}\n"), "--json").json
    assert report["schema"] == 1
    assert report.keys() >= released_fields("Report")
    assert report["patches"][0].keys() >= released_fields("PatchResult")
    assert report["patches"][0]["hunks"][0].keys() >= released_fields("HunkResult")
    assert cli("scan", fork.path, "--json", code=6).json["findings"][0].keys() >= released_fields("Finding")
    assert cli("matrix", "r.yaml").json["include"][0].keys() >= released_fields("ListedJob")
    Path("empty").mkdir()
    assert cli("smoke", "empty", "--json", code=7).json["checks"][0].keys() >= released_fields("Check")
    assert cli("clean", "--json").json["disk"][0].keys() >= {"part", "path", "bytes", "freed"}


def test_exit_codes(cli, fork, monkeypatch):
    """6 and 7 are above."""
    cli("check", "missing.yaml", code=2)
    cli("patch", write("tree", {"f": "x"}), RULES, code=3)
    cli("check", recipe(fork, pin="no-such-tag"), code=4)
    monkeypatch.setenv("ROCM_PATH", "nowhere")
    cli("doctor", code=5)
    cli("export", recipe(fork), "-o", "tree/f/below-a-file", code=8)
    for problem, code in ((KeyboardInterrupt, 130), (ZeroDivisionError, 1)):

        def fail(*arguments, problem=problem):
            raise problem

        monkeypatch.setattr("patchkit.support.cache.cache_root", fail)
        cli("clean", code=code)


def test_a_work_folder_keeps_its_build_and_its_edit(cli, restore):
    restore("work_folder")
    command = patchkit.tool_command("r.yaml", ["tool"])
    assert subprocess.check_output(command.argv, cwd=command.cwd, env=command.env) == b"built\n"
    assert "edits that would be lost: b\n" in cli("apply", "r.yaml", code=2).text
    cli("refresh", "r.yaml", "--new", "edit")
    assert "up to date" in cli("apply", "r.yaml", "--until", "patch").text
    assert (SRC / "b").read_text() == numbered_lines("b", "patched") + "an edit\n"


@pytest.mark.parametrize("is_moved", [False, True])
def test_a_stopped_bump_keeps_its_resolution(cli, monkeypatch, tmp_path, is_moved, restore):
    monkeypatch.chdir(write("project", {"README": ""}))
    restore("stopped_bump")
    if is_moved:
        monkeypatch.chdir(shutil.move(tmp_path / "project", tmp_path / "moved"))
    cli("apply", "r.yaml", code=2)
    assert "conflict markers" in cli("bump", "r.yaml", "--continue", code=3).text
    write(SRC, {"b": numbered_lines("b", "resolved too")})
    cli("bump", "r.yaml", "--continue")
    assert "pin: v2" in Path("r.yaml").read_text()
    cli("apply", "r.yaml", "--until", "patch", "--strict", "--work-dir", "fresh")
    assert Path("fresh/src/a").read_text() == numbered_lines("a", "resolved")
    assert Path("fresh/src/b").read_text() == numbered_lines("b", "resolved too")


def test_an_interrupted_write_is_undone(cli, restore):
    restore("interrupted_write")
    assert "patched" in Path("tree/a").read_text()
    assert "cut short" in cli("patch", "tree", "patches", "--check", "--strict").text
    assert {path: entry.text for path, entry in contents("tree").items()} == {
        name: numbered_lines(name, "base") for name in "ab"
    }


def test_every_function_with_a_lone_string_for_each_list(fork):
    options = patchkit.Options(gpu_targets="gfx1100")
    with pytest.raises(patchkit.BuildError) as raised:
        patchkit.scan_hip(fork.path, options)
    assert {finding.kind for finding in raised.value.report.findings} == {"unmapped-symbol"}
    assert patchkit.init(str(fork.path), options, output="r.yaml", patches=shutil.copytree(RULES, "p")).pin == fork.head
    assert [patch.state for patch in patchkit.check("r.yaml").patches] == [patchkit.State.APPLIES] * 2
    assert [job.gpu_targets for job in patchkit.matrix("r.yaml")] == ["gfx1100"]
    assert "scan" not in patchkit.apply("r.yaml", until="scan", skip="scan").seconds
    write(SRC, {"new.txt": "x\n", "new.o": "x\n"})
    assert len(patchkit.refresh("r.yaml", new="more", include="new.o").written) == 1
    assert len(patchkit.export("r.yaml", "out").written) == 4
    assert patchkit.bump_pin("r.yaml", to=fork.commit({"other.txt": "x\n"})).pin == fork.head
    assert "new.txt" in patchkit.patch(fork.path, "out").written
    assert [row["part"] for row in patchkit.clean(parts="sources").disk if row["freed"]] == ["sources"]


def test_the_functions_for_binaries(conda_bin):
    report = patchkit.smoke_test(conda_bin, types="Q8_0", kv_cache="q8_0")
    passed = {check.name for check in report.checks if check.status == patchkit.Status.PASSED}
    assert passed >= {"quantize Q8_0", "KV cache q8_0"}


def test_a_lone_string_names_the_tool(restore):
    restore("work_folder")
    assert Path(patchkit.tool_command("r.yaml", "tool").argv[-1]).name == "tool"


def test_the_functions_for_the_machine(rocm):
    assert patchkit.install_toolchain().toolchain["rocm"] == rocm.rocm
    assert any(check.name == "ROCm" and check.status == "passed" for check in patchkit.doctor().checks)
