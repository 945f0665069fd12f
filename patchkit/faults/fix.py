"""Writes patches for the scan's errors. A cure is kept only if the real engine applies it and the error goes."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from patchkit.faults import cures
from patchkit.faults.cures import Cure
from patchkit.faults.hip_names import HasName
from patchkit.faults.problem import ERROR, Problem
from patchkit.faults.scanner import after_waivers, find_problems
from patchkit.ggml.hipview import HipView
from patchkit.patching.diff.reader import parse_diffs
from patchkit.patching.diff.writer import write_diff
from patchkit.patching.judge import judge
from patchkit.patching.metadata import to_trailers
from patchkit.patching.model import Edit, Metadata, Step
from patchkit.patching.rule.reader import read_rule
from patchkit.recipe.model import Waiver
from patchkit.results import State
from patchkit.support import yamldoc
from patchkit.support.trees import Overlay

Curer = Callable[[HipView, list[Problem], HasName], Iterator[Cure]]
# In this order, since an earlier cure can take away the need for later ones.
_CURERS: tuple[tuple[str, Curer], ...] = (
    ("guard-macro", cures.spelling),
    ("nvidia-header", cures.header),
    ("missing-instance", cures.instances),
    ("unmapped-symbol", cures.guard),
    ("unmapped-symbol", cures.alias),
    ("missing-definition", cures.definition),
    ("macro-arguments", cures.width),
)


@dataclass
class Fixer:
    view: HipView
    has_name: HasName
    waivers: Sequence[Waiver] = ()
    patches: dict[str, str] = field(default_factory=dict)
    """Texts by file name, without the leading number."""

    def fix(self) -> list[Problem]:
        """Returns the problems that remain."""
        self.problems = find_problems(self.view)
        for kind, curer in _CURERS:
            # A call names a fault better than the type of its argument does.
            for key in sorted(self._errors(self.problems, kind), key=lambda key: not self._is_call(kind, key)):
                if own := self._errors(self.problems, kind).get(key):
                    any(self._try(cure, kind, key) for cure in curer(self.view, own, self.has_name))
        return self.problems

    def _errors(self, problems: list[Problem], kind: str) -> dict[str, list[Problem]]:
        """By symbol; all missing instances share one cure."""
        groups: dict[str, list[Problem]] = {}
        for problem in problems:
            finding = after_waivers(problem.finding, self.waivers)
            if finding.kind == kind and finding.severity == ERROR:
                groups.setdefault("" if kind == "missing-instance" else finding.symbol, []).append(problem)
        return groups

    def _is_call(self, kind: str, name: str) -> bool:
        places = [place for problem in self._errors(self.problems, kind)[name] for place in problem.places]
        return not name.startswith("make_") and any(
            at.file.code.startswith("(", at.offset + len(name)) for at in places
        )

    def _try(self, cure: Cure, kind: str, key: str) -> bool:
        view = self.view
        step: Step
        if cure.changes is None:
            name, text = f"{cure.name}.yaml", _rule_text(cure)
            step = read_rule(yamldoc.parse(text, Path(name)))
        else:
            trailers = "\n".join(["Upstream-Status: Pending", *to_trailers(Metadata(cure.needed_while))])
            name, text = (
                f"{cure.name}.patch",
                f"{cure.description}\n\n{trailers}\n\n{write_diff(view.tree, cure.changes)}",
            )
            (step,) = parse_diffs(text, name, None, lambda warning: None)
        verdict = judge(step, view.tree, view.tree, view.setting)
        if verdict.state != State.APPLIES:
            return False
        cured = HipView(Overlay(view.tree, verdict.changes), view.layout, view.setting)
        remaining = find_problems(cured)
        if key in self._errors(remaining, kind):
            return False
        self.view, self.problems, self.patches[name] = cured, remaining, text
        return True


def _scalar(text: str, indent: str) -> str:
    if "\n" in text:
        return "|\n" + "\n".join(f"{indent}  {line}" if line else "" for line in text.split("\n"))
    is_plain = text[0].isalpha() and not any(mark in text for mark in (": ", " #")) and not text.endswith(":")
    return text if is_plain else json.dumps(text)


def _edit_lines(edit: Edit) -> list[str]:
    values = {"file": edit.file, "within": edit.within, "match": edit.match, edit.action: edit.text}
    lines = [f"{key}: {_scalar(value, '    ')}" for key, value in values.items() if value]
    lines += [f"count: {edit.count}"] * (edit.count != 1)
    lines += [f"guard: {{around: {edit.around}, unless: [{', '.join(edit.unless)}]}}"] * (edit.action == "guard")
    return [f"  - {lines[0]}", *(f"    {line}" for line in lines[1:])]


def _rule_text(cure: Cure) -> str:
    lines = [f"description: {_scalar(cure.description, '')}", "upstream_status: Pending", "needed_while:"]
    for key, names in cure.needed_while.items():
        lines += [f"  {key}: {names[0]}"] if len(names) == 1 else [f"  {key}:", *(f"    - {name}" for name in names)]
    return "\n".join([*lines, "edits:", *(line for edit in cure.edits for line in _edit_lines(edit)), ""])
