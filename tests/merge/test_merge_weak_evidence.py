"""Changes that merge as text and would be wrong, so that a bump must stop."""

import pytest
from bumps import bumped, merge

BUFFERS = "    scratch<half> left_copy(pool);\n    scratch<half> right_copy(pool);\n"
LAUNCH = f"""void launch(arena & pool, int rows) {{
    const int width = row_width(rows);

{BUFFERS}    scratch<int> limits(pool);
    scratch<int> totals(pool);

    prepare(limits, totals, width);
}}
"""
OTHER = "void draw(arena & pool) {\n    paint(pool);\n}\n\n"
CHOOSE = "void choose(int kind, arena & pool) {\n" + "".join(f"    step_{n}(kind);\n" for n in range(8)) + "}\n"
OPTIONS = 'void options() {\n    add("--small-preset",\n        size(1));\n    finish_the_parser();\n}\n'
RELEASE = "void release_block(block * it) {\n    free_the_pages(it->pages);\n    free(it->state);\n}\n"


def with_option(body):
    return OPTIONS.replace("    finish", f'    add("--guess-ahead",\n        {body});\n    finish')


CASES = {
    "upstream added other lines at the same spot": (
        {"a.cpp": CHOOSE + "int low;\n"},
        {"a.cpp": CHOOSE.replace("    step_7", "    low = 0;\n    step_7") + "int low;\n"},
        {"a.cpp": CHOOSE.replace("    step_7", "    state.low = 0;\n    step_7") + "int low;\n"},
    ),
    "upstream changed lines that the patch puts under": (
        {"a.cpp": LAUNCH},
        {"a.cpp": LAUNCH.replace(BUFFERS, f"#ifdef GGML_USE_HIP\n    raw both(rows);\n#else\n{BUFFERS}#endif\n")},
        {"a.cpp": LAUNCH.replace(BUFFERS, "    const spare_room spare = find_spare_room(rows);\n")},
    ),
    'upstream has added "--guess-ahead" too': (
        {"a.cpp": OPTIONS},
        {"a.cpp": with_option("window(24)")},
        {"a.cpp": with_option("table.push_back(48)")},
    ),
    "upstream removed or renamed pool": (
        {"a.cpp": OTHER + CHOOSE},
        {"a.cpp": OTHER + CHOOSE.replace("    step_7", "    mark(pool);\n    step_7")},
        {"a.cpp": OTHER + CHOOSE.replace("kind, arena & pool", "kind")},
    ),
    "disk.m": (
        {"a.cpp": OTHER, "disk.m": RELEASE},
        {"a.cpp": OTHER.replace("paint", "tint"), "disk.m": RELEASE.replace("}", "    free(it);\n}")},
        {"disk.m": None, "disk.cpp": "void drop_shared(block * one) {\n    handle_free(one);\n}\n"},
    ),
}


@pytest.mark.parametrize("said", CASES)
def test_the_bump_stops(cli, repo, said):
    outcome = bumped(cli, repo, *CASES[said], code=3)
    assert outcome.states == ["conflict"]
    assert said in outcome.text


@pytest.mark.parametrize(
    ("call", "said"),
    [
        ("attend_to(q, k, sinks)", "now calls attend_to with 3"),
        ("look_at(q, k)", "no longer calls"),
        ("attend_to(k, q)", ""),
    ],
)
def test_a_new_call_must_fit_upstreams_other_calls(call, said):
    users = "".join(f"void model_{number}() {{\n    attend_to(q, k);\n}}\n\n" for number in range(4))
    kinds = "enum kind {\n    KIND_FIRST,\n%s    KIND_LAST,\n};\n"
    base = {"a.cpp": users + OTHER, "a.h": kinds % ""}
    ours = {"a.cpp": f"{users}{OTHER}void mine() {{\n    attend_to(q, k);\n}}\n", "a.h": kinds % "    KIND_MINE,\n"}
    theirs = {"a.cpp": users.replace("attend_to(q, k)", call) + OTHER, "a.h": kinds % "    KIND_THEIRS,\n"}
    merged, _ = merge(base, ours, theirs)
    assert merged.state == ("conflict" if said else "merged")
    assert any(said in hunk.message for hunk in merged.hunks)
