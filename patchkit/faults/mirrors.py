"""Checks for what CUDA's CMake file has and HIP's lacks: sources and definitions."""

import posixpath
import re
from collections.abc import Iterator

from patchkit.faults.problem import ERROR, WARNING, Problem, problems_at
from patchkit.ggml.backend import Backend
from patchkit.ggml.hipview import HipView
from patchkit.ggml.unmapped import effective_liveness, mentions, usage
from patchkit.results import Finding
from patchkit.syntax.c.conditions import Liveness
from patchkit.syntax.c.definitions import definitions
from patchkit.syntax.c.masking import code_only
from patchkit.syntax.c.tokens import line_end, line_number, line_start
from patchkit.syntax.cmake.interpreter import Origin

_INSTANCE = re.compile(r"(?m)^\s*(DECL_\w+)\s*\(([^()]*)\)")


def _line(view: HipView, origin: Origin) -> int:
    entry = view.tree.get(origin.file)
    return line_number(entry.text, origin.call.start) if entry else 0


def missing_definitions(view: HipView, cuda: Backend) -> Iterator[Problem]:
    """One that is only tested with #if is a feature that HIP goes without, and no fault."""
    for definition, origin in cuda.definitions.items():
        name = definition.partition("=")[0]
        if name.isidentifier() and not (found := usage(view, name)).provided:
            cause = f"{name} is used, but only the CUDA build defines it ({origin.file}:{_line(view, origin)})"
            cure = "Mirror the definition in ggml-hip/CMakeLists.txt."
            yield from problems_at(found.places, "missing-definition", name, cause, cure, view.backend.is_complete)


def missing_sources(view: HipView, cuda: Backend) -> Iterator[Problem]:
    hip = view.backend
    for path, origin in sorted(cuda.sources.items()) if hip.sources else ():
        entry = view.tree.get(path)
        if path in hip.sources or path in view.files or entry is None:
            continue
        name = posixpath.basename(path)
        need = _need(view, code_only(entry.text))
        is_deliberate = path in hip.removed or _is_mentioned_in_a_comment(view, name)
        if is_deliberate:
            cause, cure = f"the HIP build leaves {name} out on purpose", "Make sure that its dispatch is guarded too."
        elif need == Liveness.DEAD:
            cause, cure = (
                f"only CUDA compiles {name}; HIP does not seem to need it",
                "If it should, list it for HIP too.",
            )
        else:
            cause = (
                f"CUDA compiles {name} and HIP does not, so linking {'will' if need == Liveness.LIVE else 'may'} fail"
            )
            cure = "Mirror the list in ggml-hip/CMakeLists.txt."
        is_sure = not is_deliberate and hip.is_complete and min(need, origin.liveness) == Liveness.LIVE
        cause += f" (CUDA lists it in {origin.file}:{_line(view, origin)})"
        yield Problem(Finding("missing-instance", ERROR if is_sure else WARNING, path, 1, name, cause, cure))


def _is_mentioned_in_a_comment(view: HipView, name: str) -> bool:
    entry = view.tree.get(view.layout.path("ggml-hip/CMakeLists.txt"))
    return bool(entry and re.search(rf"#.*{re.escape(name.removesuffix('.cu'))}(?![\w-])", entry.text))


def _need(view: HipView, code: str) -> Liveness:
    """Whether the code that HIP compiles refers to what a source defines."""
    if instances := _INSTANCE.findall(code):
        return max(_instance_need(view, macro, [a.strip() for a in given.split(",")]) for macro, given in instances)
    need = Liveness.MAYBE if re.search(r"(?m)^\s*template\s+\w", code) else Liveness.DEAD
    for found in definitions(code):
        if found.kind == "function" and not re.search(
            r"\b(static|inline|template|__device__)\b", code[found.start : found.name_at]
        ):
            uses = usage(view, found.bare_name)
            is_defined_elsewhere = any(
                d.bare_name == found.bare_name
                for at in mentions(view, found.bare_name)
                for d in definitions(at.file.text)
            )
            if not is_defined_elsewhere:
                need = max([need, *(at.liveness for at in uses.places)])
    return need


def _instance_need(view: HipView, macro: str, arguments: list[str]) -> Liveness:
    """An instance that a header declares `extern` is needed, unless each line that dispatches to it is guarded."""
    stem = macro.removeprefix("DECL_").partition("_CASE")[0]
    if not any(re.search(rf"extern\s+DECL_{stem}_CASE", file.code) for file in view.files.values()):
        return Liveness.MAYBE
    types = [argument.removeprefix("GGML_TYPE_") for argument in arguments if argument.startswith("GGML_TYPE_")]
    # Without types, the head sizes come first, and the rest is computed by templates.
    sought = r"\s*,\s*".join(rf"(?:GGML_TYPE_)?{re.escape(word)}" for word in types or arguments[:2])
    dispatch = re.compile(rf"[<(,]\s*{sought}\s*[,)>]")
    family = stem.partition("_")[0].lower()
    lives = []
    for file in (file for file in view.files.values() if posixpath.basename(file.path).startswith(family)):
        for found in dispatch.finditer(file.code) if "template-instances/" not in file.path else ():
            line = file.code[line_start(file.code, found.start()) : line_end(file.code, found.start())]
            if re.search(r"(?i)_case|_switch_", line) and not re.search(r"DECL_|CONFIG", line):
                lives.append(effective_liveness(view, view.place(file, found.start()), ""))
    return max(lives, default=Liveness.DEAD if types else Liveness.LIVE)
