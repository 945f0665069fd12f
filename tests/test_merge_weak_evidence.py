"""Changes that merge as text and would be wrong, so that a bump must stop."""

import pytest
from test_merge import bumped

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
