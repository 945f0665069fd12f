"""Turns a compiler's error into a problem of one of the registry's kinds."""

from dataclasses import replace

from patchkit.faults.detection import Found
from patchkit.faults.diagnosis import diagnose
from patchkit.faults.messages import CompileError
from patchkit.faults.model import Fault, Problem
from patchkit.faults.registry import all_faults
from patchkit.ggml.hipview import HipView
from patchkit.ggml.seen import Place
from patchkit.results import Finding, Severity
from patchkit.support.files import decode, encode

UNKNOWN_FAULT = Fault("compile-error", "Any other error")


def _place(view: HipView, error: CompileError) -> Place | None:
    """An error inside ROCm's headers belongs to the first place in the tree that its notes lead to."""
    for path, line, column in (error.location, *error.notes):
        file = view.files.get(path)
        if file is None:
            continue
        lines = file.text.split("\n")
        if 0 < line <= len(lines):
            start = sum(len(earlier) + 1 for earlier in lines[: line - 1])
            before = decode(encode(lines[line - 1])[: column - 1])  # a compiler counts bytes
            return view.place(file, start + len(before))
    return None


def _by_wording(error: CompileError, places: tuple[Place, ...]) -> Found:
    output = error.output
    if error.target:
        output += f"\ngenerated when compiling for {error.target}"
    finding = Finding(UNKNOWN_FAULT.kind, Severity.ERROR, error.file, error.line, "", "")
    if places:
        finding = replace(finding, file=places[0].file.path, line=places[0].line)
    diagnosis = diagnose(output)
    if diagnosis is None:
        return Found(UNKNOWN_FAULT, Problem(finding, places, cause=error.text))
    finding = replace(
        finding, kind=diagnosis.kind, symbol=diagnosis.symbol, message=diagnosis.cause, cure=diagnosis.cure
    )
    return Found(diagnosis.fault, Problem(finding, places, cause=diagnosis.symbol or error.text))


def _by_place(view: HipView, error: CompileError, place: Place, worded: Found) -> Found:
    """A kind that stands before the one which the wording shows may know better."""
    for fault in all_faults():
        problem = fault.explain and fault.explain(view, error, place)
        if problem:
            finding = replace(problem.finding, severity=Severity.ERROR, line=place.line)
            return Found(fault, replace(problem, finding=finding))
        if fault is worded.fault:
            break
    return worded


def classify(error: CompileError, view: HipView | None = None) -> Found:
    """Without a view, only the compiler's wording tells the kind."""
    view = view and view.part_with(error.source)
    place = view and _place(view, error)
    if view and place:
        fault, problem = _by_place(view, error, place, _by_wording(error, (place,)))
    else:
        fault, problem = _by_wording(error, ())
    said = error.text
    if error.target:
        said += f" (compiling for {error.target})"
    message = "\n".join(filter(None, [problem.finding.message, said, *error.snippet]))
    return Found(fault, replace(problem, finding=replace(problem.finding, message=message), error=error))
