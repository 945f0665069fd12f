"""The cure for a call of what HIP lacks: the back end stops claiming the operation, and ggml gives it to the CPU."""

import re
from collections.abc import Iterator, Mapping

from patchkit.faults.guards import by_back_end, statements_at
from patchkit.faults.model import Cure, Rewrite, Round
from patchkit.ggml.hipview import HipView
from patchkit.ggml.operations import claims, is_operation, operations_that_need
from patchkit.ggml.seen import Place
from patchkit.syntax.splice import lines_after


def lose_operation(
    view: HipView, name: str, calls: list[Place], needed_while: Mapping[str, tuple[str, ...]]
) -> Iterator[Cure]:
    """There is none where the GPU would lose cases that work, or the abort could still be reached."""
    claimer = claims(view)
    if claimer is None or not calls:
        return
    operations: set[str] = set()
    rewrites = []
    for call in calls:
        needing = operations_that_need(view, call)
        rewrite = needing and _without_call(view, name, call)
        if not needing or not rewrite:
            return
        operations |= needing
        rewrites.append(rewrite)
    place, tensor = claimer
    tests = [is_operation(tensor, operation) for operation in sorted(operations)]
    refusals = [f"    if ({test}) {{\n        return false;\n    }}\n" for test in tests]
    lines = f"#if defined({view.hip_macro})\n{''.join(refusals)}#endif\n"
    rewrites.append(Rewrite(place.file.path, lines_after(place.file.text, place.offset, lines)))
    lost = ", ".join(sorted(operations))
    why = f"Run {lost} on the CPU in HIP builds.\n\nIt needs {name}, which the HIP build does not have."
    yield Cure(
        f"leave-{min(operations)}-to-the-cpu",
        why,
        needed_while,
        rewrites=tuple(dict.fromkeys(rewrites)),
        review=f"{lost} runs on the CPU, which is slower, and needs the CPU back end to have it",
        round=Round.BRANCHES,
    )


def _without_call(view: HipView, name: str, place: Place) -> Rewrite | None:
    tokens, statements = statements_at(place)
    start, end = tokens[statements[0].first].start, tokens[statements[0].last].end
    if re.match(r"[\w:<>*&\s]+[\s*&]\w+\s*=", place.file.code[start:end]):
        return None  # later statements need what it declares
    abort = "abort();"
    if view.defined("GGML_ABORT"):
        abort = f'GGML_ABORT("{name} is not built for HIP");'
    return Rewrite(place.file.path, by_back_end(view, place.file.text, start, end, abort))
