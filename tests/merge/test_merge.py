"""What a bump makes of one patch, for each thing that upstream can do."""

from pathlib import Path

import pytest
from bumps import bumped
from helpers import contents, function

FIRST, SECOND, THIRD = function("first"), function("second"), function("third")
OTHER = "".join(f"int unrelated_{n}(void) {{\n    return compute_{n}();\n}}\n\n" for n in range(12))
BASE = OTHER + SECOND


def fixed(text):
    """The patch: it changes one argument in `second`."""
    head, name, tail = text.partition("int second")
    return head + name + tail.replace("scale(1)", "scale(2)", 1)


def indented(text):
    return "".join(f"    {line}" if line.strip() else line for line in text.splitlines(True))


UPSTREAMS = {
    "far away": (BASE.replace("compute_7", "other"), "carried"),
    "in its context": (BASE.replace("total += measure", "total -= measure"), "carried"),
    "function renamed": (BASE.replace("int second", "int second_v2"), "carried"),
    "twin added above": (OTHER + FIRST + SECOND, "carried"),
    "twin added below": (OTHER + SECOND + FIRST, "carried"),
    "the next line": (BASE.replace("flush_queue()", "flush_all()"), "merged"),
    "a line added beside it": (BASE.replace("    flush_", "    wait();\n    flush_"), "merged"),
    "another token": (BASE.replace("total *= scale", "total += scale"), "merged"),
    "indented": (OTHER + "namespace n {\n" + indented(SECOND) + "}\n", "merged"),
    "reflowed": (BASE.replace("total *= scale", "total *=\n        scale"), "merged"),
    "moved up": (SECOND + OTHER, "merged"),
    "line endings": (BASE.replace("\n", "\r\n"), "merged"),
}


@pytest.mark.parametrize("name", UPSTREAMS)
def test_carried_and_merged(cli, repo, name):
    upstream, state = UPSTREAMS[name]
    assert bumped(cli, repo, {"a.cu": BASE}, {"a.cu": fixed(BASE)}, {"a.cu": upstream}).states == [state]
    repo.git("am", "--keep-cr", *Path("p").absolute().iterdir())
    assert (repo.path / "a.cu").read_bytes().decode() == fixed(upstream)
    assert (
        repo.git("log", "-1", "--format=%an%n%B")
        == "patchkit tests\nstep 1\n\nWhy step 1 is needed.\n\nUpstream-Status: Pending"
    )


@pytest.mark.parametrize(
    "upstream",
    [
        {"a.cu": None, "b/new.cu": BASE},
        {"a.cu": OTHER, "b/new.cu": FIRST + SECOND},
        {"a.cu": None, "x.cu": OTHER * 3, "b/new.cu": SECOND},
    ],
    ids=["renamed", "moved-out", "split"],
)
def test_code_that_moved_to_another_file(cli, repo, upstream):
    outcome = bumped(cli, repo, {"a.cu": BASE}, {"a.cu": fixed(BASE)}, upstream)
    assert outcome.states == ["merged"]
    assert "from a.cu" in outcome.text
    repo.git("apply", *Path("p").absolute().iterdir())
    assert repo.git("status", "--porcelain") == "M b/new.cu"
    assert (repo.path / "b/new.cu").read_text() == fixed(upstream["b/new.cu"])


def test_a_case_that_became_a_function_in_another_file(cli, repo):
    case = "".join(f"        layers[{n}] = create_tensor(name_{n}, width);\n" for n in range(8))
    base = "void load() {\n    switch (arch) {\n    case ONE:\n" + case + "        break;\n    }\n}\n"
    moved = "void one::load() {\n" + case.replace("        ", "    ") + "}\n"
    upstream = {"a.cpp": "void load() {\n    model->load();\n}\n", "one.cpp": moved}
    patched = base.replace("        layers[4]", "        check(layers);\n        layers[4]")
    assert bumped(cli, repo, {"a.cpp": base}, {"a.cpp": patched}, upstream).states == ["merged"]
    repo.git("apply", *Path("p").absolute().iterdir())
    assert (repo.path / "one.cpp").read_text() == moved.replace("    layers[4]", "    check(layers);\n    layers[4]")


def test_swapped_twins(cli, repo):
    bumped(cli, repo, {"a.cu": FIRST + SECOND}, {"a.cu": fixed(FIRST + SECOND)}, {"a.cu": SECOND + FIRST})
    repo.git("apply", *Path("p").absolute().iterdir())
    assert (repo.path / "a.cu").read_text() == fixed(SECOND) + FIRST


@pytest.mark.parametrize(
    "upstream",
    [
        FIRST + function("second", "3"),
        FIRST,
        FIRST + SECOND.replace("    total *= scale(1);\n", ""),
        function("second", "3") + FIRST,
        None,
    ],
    ids=["same-token", "function-removed", "line-removed", "edited-and-swapped", "file-removed"],
)
def test_a_real_overlap_is_a_conflict_though_a_twin_is_near(cli, repo, upstream):
    outcome = bumped(cli, repo, {"a.cu": FIRST + SECOND}, {"a.cu": fixed(FIRST + SECOND)}, {"a.cu": upstream}, code=3)
    assert outcome.states == ["conflict"]
    assert "upstream's change" in outcome.json["patches"][0]["hunks"][0]["message"]
    assert "<<<<<<< upstream" in Path(".patchkit/r/src/a.cu").read_text()


@pytest.mark.parametrize("absorbed", ["scale(2)", "scale( 2 )", "scale(\n        2)  /* why */"])
def test_an_absorbed_patch_is_retired(cli, repo, absorbed):
    upstream = {"a.cu": BASE.replace("scale(1)", absorbed)}
    assert bumped(cli, repo, {"a.cu": BASE}, {"a.cu": fixed(BASE)}, upstream).states == ["retired"]
    assert {path: entry.data for path, entry in contents("p").items()} == {".gitkeep": b""}


def test_absorbed_hunks_are_dropped_one_by_one(cli, repo):
    bumped(cli, repo, {"a.cu": BASE}, {"a.cu": fixed(BASE).replace("compute_0", "mine")}, {"a.cu": fixed(BASE)})
    (text,) = (path.read_text() for path in Path("p").iterdir())
    assert "+    return mine();" in text
    assert "scale" not in text
    assert " 1 file changed, 1 insertion(+), 1 deletion(-)\n" in text


ENUM = "enum arch {\n    ARCH_ONE,\n    ARCH_TWO,\n%s    ARCH_UNKNOWN,\n};\n"
SHIM = "".join(f"#define cudaName{n} hipName{n}\n" for n in range(12))
GUARDED = "void f() {\n    one();\n%s    two();\n    three();\n%s    four();\n}\n"


@pytest.mark.parametrize(
    ("base", "patched", "upstream", "expected"),
    [
        (ENUM % "", ENUM % "    ARCH_MINE,\n", ENUM % "    ARCH_NEW,\n", ENUM % "    ARCH_MINE,\n    ARCH_NEW,\n"),
        (ENUM % "", ENUM % "    ARCH_MINE,\n", ENUM % "    ARCH_NEW,\n    ARCH_MINE,\n", "retired"),
        (ENUM % "", ENUM % "    ARCH_MINE = 7,\n", ENUM % "    ARCH_MINE = 9,\n", "conflict"),
        (SHIM, SHIM + "#define cudaFoo hipFoo\n", "#define cudaFoo hipFoo\n" + SHIM, "retired"),
        (
            GUARDED % ("", ""),
            GUARDED % ("#if A\n", "#endif\n"),
            GUARDED % ("    a();\n", "    b();\n"),
            GUARDED % ("    a();\n#if A\n", "#endif\n    b();\n"),
        ),
        (GUARDED % ("", ""), GUARDED % ("#if A\n", "#endif\n"), GUARDED % ("#if B\n", "#endif\n"), "conflict"),
        (GUARDED % ("    go(1);\n", ""), GUARDED % ("", ""), GUARDED % ("    go(2);\n", ""), GUARDED % ("", "")),
        (GUARDED % ("    go(1);\n", ""), GUARDED % ("", ""), GUARDED % ("", "    b();\n"), "retired"),
        (
            GUARDED % ("    go(a);\n", ""),
            GUARDED % ("    go(a, 1);\n", ""),
            GUARDED % ("    go(a, 2);\n", ""),
            "conflict",
        ),
    ],
    ids=[
        "both-add",
        "both-add-it",
        "both-define-it",
        "added-elsewhere",
        "guard-keeps-its-lines",
        "rival-guards",
        "deleted-and-edited",
        "both-delete",
        "rival-arguments",
    ],
)
def test_both_sides_at_one_spot(cli, repo, base, patched, upstream, expected):
    outcome = bumped(cli, repo, {"a.h": base}, {"a.h": patched}, {"a.h": upstream}, code=3 * (expected == "conflict"))
    if expected in ("conflict", "retired"):
        assert outcome.states == [expected]
    else:
        assert outcome.states == ["merged"]
        repo.git("apply", *Path("p").absolute().iterdir())
        assert (repo.path / "a.h").read_text() == expected


def test_whole_files(cli, repo):
    base = {"gone": "x\n", "old": OTHER, "blob": b"\0a", "other": ""}
    patched = {"gone": None, "old": None, "new": OTHER + "more\n", "blob": b"\0b", "made": "mine\n"}
    assert bumped(cli, repo, base, patched, {"old": "// top\n" + OTHER}).states == ["carried"]
    repo.git("am", *Path("p").absolute().iterdir())
    expected = {"new": f"// top\n{OTHER}more\n".encode(), "blob": b"\0b", "made": b"mine\n", "other": b""}
    assert {path: entry.data for path, entry in contents(repo.path).items()} == expected


CASES = "    case A: return 1;\n    case B: return 2;\n    case C: return 3;\n"
SWITCH = "int f(int x) {\n    switch (x) {\n%s" + CASES + "%s    }\n}\n"
COUNTED = ENUM + SHIM + "static_assert(ARCH_COUNT == %d);\n"
NUMBERED = "enum t {\n    T_A = 0,\n%s    T_COUNT = %d,\n};\n"
CHECK = "    ASSERT(is_contiguous(source));\n"
CLASHES = {
    "deleted line only moved": (GUARDED % (CHECK, ""), GUARDED % ("", ""), GUARDED % ("", CHECK)),
    "same number": (NUMBERED % ("", 1), NUMBERED % ("    T_MINE = 1,\n", 2), NUMBERED % ("    T_UP = 1,\n", 2)),
    "same number, other name for the end": tuple(
        (NUMBERED % values).replace("COUNT", "END")
        for values in (("", 1), ("    T_MINE = 1,\n", 2), ("    T_UP = 1,\n", 2))
    ),
    "same case": (
        SWITCH % ("", ""),
        SWITCH % ("    case D: return 4;\n", ""),
        SWITCH % ("", "    case D: return 5;\n"),
    ),
    "end of a macro": (
        "#define M \\\n    a(x)\n",
        "#define M \\\n    a(x); \\\n    mine(x)\n",
        "#define M \\\n    a(x); \\\n    up(x)\n",
    ),
}


@pytest.mark.parametrize("name", CLASHES)
def test_what_merges_as_text_but_cannot_stand(cli, repo, name):
    assert bumped(cli, repo, *({"a.h": text} for text in CLASHES[name]), code=3).states == ["conflict"]


@pytest.mark.parametrize("wrapping", ["#ifdef DEBUG\n%s#endif\n", "    if (debug) {\n%s    }\n"])
def test_a_line_that_upstream_has_only_under_a_condition_is_not_absorbed(cli, repo, wrapping):
    texts = (GUARDED % (added, "") for added in ("", "    sync(c);\n", wrapping % "    sync(c);\n"))
    assert bumped(cli, repo, *({"a.c": text} for text in texts), code=3).states == ["conflict"]
