"""`bump --verify` and `--bisect`, and how a conflict explains itself."""

import re
import signal
import subprocess
from pathlib import Path

import pytest
from bumps import ONE, SRC, TWO, merge, project, with_a_conflict
from helpers import RULES, edit, function, killed_at, need, recipe, write
from simulated import SETTINGS

from patchkit.commands.demo import MAIN_FILE


def harmless(repo, count):
    return [repo.commit({"notes.txt": f"{repo.head}\n"}, "Harmless") for _ in range(count)][-1]


def append(repo, text, message):
    return repo.commit({MAIN_FILE: (repo.path / MAIN_FILE).read_text() + text}, message)


def test_bisect_names_the_commit_that_conflicts_and_moves_to_its_parent(cli, repo):
    repo.commit({"a.c": ONE})
    recipe(repo, [repo.series("p", {"a.c": function("one", "2")})])
    parent = harmless(repo, 9)
    culprit = repo.commit({"a.c": function("one", "3")}, "Scale by three")
    harmless(repo, 6)
    outcome = cli("bump", "r.yaml", "--bisect", "--json", "--summary", "s.md", code=3)
    assert (outcome.json["first_bad_commit"], outcome.json["pin"]) == (culprit, parent)
    assert "Scale by three: 0001-step-1.patch conflicts in a.c" in outcome.json["error"]
    assert len(re.findall(r"(?m)^  (fails |passes) ", outcome.text)) <= 6
    assert parent in Path("r.yaml").read_text()
    assert "Scale by three" in Path("s.md").read_text()
    cli("apply", "r.yaml", "--strict")

    before = project()
    assert "so the pin stays" in cli("bump", "r.yaml", "--bisect", code=3).text
    assert project() == before


def test_bisect_goes_on_after_a_kill_and_finds_a_fault_before_the_conflict(cli, fork):
    write(".", {"p/own.patch": fork.diff({"hello.cpp": "mine\n"})})
    recipe(fork, [RULES, "p"])
    parent = harmless(fork, 3)
    culprit = append(fork, "void wait() { cudaDeviceReset(); }\n", "Reset")
    harmless(fork, 3)
    fork.commit({"hello.cpp": "theirs\n"})
    harmless(fork, 2)
    assert killed_at(3, "bump", "r.yaml", "--bisect", only="bisect-") == -signal.SIGKILL
    outcome = cli("bump", "r.yaml", "--bisect", "--json", code=6)
    assert "(remembered)" in outcome.text
    assert (outcome.json["first_bad_commit"], outcome.json["pin"]) == (culprit, parent)
    assert ("unmapped-symbol", "cudaDeviceReset") in outcome.errors


def test_bisect_is_a_plain_bump_where_the_target_passes(cli, fork):
    recipe(fork, [RULES])
    tip = harmless(fork, 3)
    report = cli("bump", "r.yaml", "--bisect", "--json").json
    assert (report["pin"], report["first_bad_commit"]) == (tip, None)


def test_the_pin_moves_only_as_far_as_it_verifies(cli, checked_fork, shared_simulator):
    recipe(checked_fork, [RULES], SETTINGS)
    parent = harmless(checked_fork, 2)
    culprit = append(checked_fork, "\n#ifdef __gfx1100__\nstatic_assert(sizeof(int) == 1);\n#endif\n", "Assume")
    harmless(checked_fork, 1)
    before = Path("r.yaml").read_text()
    flags = ("bump", "r.yaml", "--verify", "--gpu-targets", "gfx1100")
    assert "verify failed: the GPU side does not compile" in cli(*flags, code=6).text
    assert Path("r.yaml").read_text() == before
    cli("apply", "r.yaml", "--until", "patch")

    report = cli(*flags, "--bisect", "--json", "--summary", "s.md", code=6).json
    assert (report["first_bad_commit"], report["pin"]) == (culprit, parent)
    assert parent in Path("r.yaml").read_text()
    assert re.search(r"gfx1100 +passed", Path("s.md").read_text())


def test_a_conflict_says_where_the_code_went_and_who_moved_it(cli, repo):
    steps = "".join(f"    prepare_the_stage_{number}(graph, layer);\n" for number in range(8))
    neighbour = "void keep() {\n    stay_where_it_is(%d);\n}\n"
    repo.commit({"all.c": f"void build() {{\n{steps}}}\n" + neighbour % 1})
    recipe(
        repo,
        [repo.series("p", {"all.c": f"void build() {{\n{steps.replace('4(graph', '4(mine')}}}\n" + neighbour % 1})],
    )
    moved = steps.replace("prepare_the_stage_4(graph, layer)", "something_else()")
    split = repo.commit({"all.c": neighbour % 1, "models/one.c": f"struct one {{ one() {{\n{moved}}} }};\n"}, "Split")
    repo.commit({"all.c": "// A note.\n" + neighbour % 2}, "Bystander")
    text = cli("bump", "r.yaml", code=3).text
    assert "models/one.c:" in text
    assert re.findall(r"upstream: \w+ (.*)", text) == ["Split"]
    shown = subprocess.check_output(re.search("to see it: (.*)", text)[1], shell=True, text=True)
    assert split in shown
    assert any(re.search(r"<{7} upstream -- upstream \w+", path.read_text()) for path in SRC.rglob("*.c"))


def test_the_scratch_files_of_a_mergetool_stay_out_of_the_patch(cli, repo):
    with_a_conflict(repo)
    cli("bump", "r.yaml", code=3)
    write(SRC, {"a_BACKUP_77.c": (SRC / "a.c").read_text(), "a_LOCAL_77.c": ONE, "b_BASE_2.c": "mine\n"})
    write(SRC, {"a.c": function("one", "6") + function("two", "2")})
    assert "To bring them back: cp" not in cli("bump", "r.yaml", "--continue").text
    assert re.findall(r"\+\+\+ b/(.*)", Path("p/0002-step-2.patch").read_text()) == ["a.c", "b_BASE_2.c"]


def test_a_pin_file_that_cannot_be_written_is_told_before_any_conflict(cli, repo, tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path / "project", {"README": ""}))
    with_a_conflict(repo)
    pin = re.search(r"pin: (\w+)", Path("r.yaml").read_text())[1]
    write(tmp_path, {"PIN": f"{pin}\n"})
    edit("r.yaml", f"pin: {pin}", "pin: {file: ../PIN}")
    outcome = cli("bump", "r.yaml", "--json", code=2)
    assert ("outside the recipe's project" in outcome.text, outcome.states) == (True, [])


def test_one_cause_is_printed_once(cli, fork):
    recipe(fork, [RULES])
    source = '#include "common.cuh"\nvoid wait%d() { cudaDeviceReset(); }\n'
    fork.commit({f"ggml/src/ggml-cuda/new{number}.cu": source % number for number in range(9)})
    outcome = cli("bump", "r.yaml", "--json")
    assert outcome.text.count("error: cudaDeviceReset") == 1
    assert sum(finding["symbol"] == "cudaDeviceReset" for finding in outcome.json["findings"]) == 9


def test_a_branch_goes_after_the_brace_that_closes_upstreams_block():
    base = (
        "void f() {\n    if (wide) {\n        copy_wide(from, to);\n    } else if (narrow) {\n        g();\n    }\n}\n"
    )
    ours = base.replace("    } else", "    } else if (whole) {\n        h();\n    } else")
    wrapped = "        if (packed) {\n            copy_wide(from, to);\n        }\n"
    merged, texts = merge(
        {"a.c": base}, {"a.c": ours}, {"a.c": base.replace("        copy_wide(from, to);\n", wrapped)}
    )
    assert (merged.state, texts["a.c"]) == ("merged", ours.replace("        copy_wide(from, to);\n", wrapped))


@pytest.mark.parametrize("upstream_moves_it", [True, False])
def test_a_move_is_retired_only_if_upstream_made_it(upstream_moves_it):
    body = "    check_index_in_range(sheet);\n    return make_view(arena, sheet);\n}\n\n"
    old, new = ONE + TWO + f"view * model::slice() {{\n{body}", f"static view * slice_of() {{\n{body}" + ONE + TWO
    theirs = (new if upstream_moves_it else old).replace("scale(1)", "scale(5)", 1)
    merged, _ = merge({"a.cpp": old}, {"a.cpp": new}, {"a.cpp": theirs})
    assert merged.state == ("retired" if upstream_moves_it else "carried")


def test_a_rule_retires_once_the_file_has_the_word_that_it_waits_for(cli, repo):
    repo.commit({"src/a.c": ONE})
    rule = "needed_while: {absent: src/a.c/barrier}\n"
    rule += "edits: [{file: src/a.c, match: lock_queue();, insert_after: wait();}]\n"
    recipe(repo, [write("p", {"1.yaml": rule})])
    repo.commit({"src/a.c": ONE + TWO.replace("lock_queue", "hold")})
    assert cli("bump", "r.yaml", "--json").states == ["carried"]
    repo.commit({"src/a.c": ONE + "void barrier();\n"})
    assert cli("bump", "r.yaml", "--json").states == ["retired"]


def test_a_carried_patch_that_no_longer_compiles_stops_the_bump(cli, repo):
    need("cc", "cmake", "ninja")
    files = {"a.h": "int scale(int n);\n", "a.c": '#include "a.h"\nint main(void) {\n    return 0;\n}\n'}
    repo.commit({"CMakeLists.txt": "cmake_minimum_required(VERSION 3.14)\nproject(t C)\nadd_library(a a.c)\n", **files})
    series = repo.series("p", {"a.c": files["a.c"].replace("return 0", "return scale(1)")})
    cli("apply", recipe(repo, [series], "build: {variant: cpu}\n"), "--until", "build")
    repo.commit({"a.h": "int scale(int n, int by);\n"})
    assert "the compiler rejects" in cli("bump", "r.yaml", code=3).text
    edit(SRC / "a.c", "scale(1)", "scale(1, 2, 3)")
    assert "the compiler rejects" in cli("bump", "r.yaml", "--continue", code=3).text
    edit(SRC / "a.c", "2, 3", "2")
    cli("bump", "r.yaml", "--continue")
    assert "scale(1, 2)" in Path("p/0001-step-1.patch").read_text()
