"""Prints every sentence in the source, to be read as a user would: `python scripts/messages.py [FOLDER]...`"""

import ast
import re
import sys
from collections.abc import Iterator
from pathlib import Path

PACKAGE = Path(__file__).parent.parent / "patchkit"
SENTENCE = re.compile(r"[A-Za-z']+,? [a-z']+,? [a-z']+")


def texts(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
        return  # a docstring
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.value
    elif isinstance(node, ast.JoinedStr):
        parts = (part.value if isinstance(part, ast.Constant) else "{}" for part in node.values)
        yield "".join(map(str, parts))
    else:
        for child in ast.iter_child_nodes(node):
            yield from texts(child)


if __name__ == "__main__":
    for folder in sys.argv[1:] or [""]:
        for path in sorted((PACKAGE / folder).rglob("*.py")):
            if sentences := list(filter(SENTENCE.search, texts(ast.parse(path.read_text())))):
                print(f"# {path.relative_to(PACKAGE)}", *sentences, sep="\n")
