"""The faults that a patch's `needed_while` can name. The scan looks for the same ones, with the same code."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from patchkit.ggml.backend import read_backend
from patchkit.ggml.hipview import HipView, Place
from patchkit.ggml.layout import BACKEND_MACROS, find_layout
from patchkit.ggml.setting import Setting
from patchkit.ggml.unmapped import effective_liveness, mentions, usage
from patchkit.support.trees import Tree
from patchkit.syntax.c.calls import call_arguments
from patchkit.syntax.c.conditions import CONTINUES, OPENS, Liveness
from patchkit.syntax.c.tokens import words


class Call(NamedTuple):
    place: Place
    arguments: list[str]
    closing: int


def calls_of(view: HipView, name: str) -> Iterator[Call]:
    for place in mentions(view, name):
        call = call_arguments(place.file.code, place.offset + len(name))
        if call and (liveness := effective_liveness(view, place, name)):
            yield Call(place._replace(liveness=liveness), *call)


def macro_arity(view: HipView, name: str) -> int | None:
    """None unless every definition is a function-like macro with the same fixed parameters."""
    lists = {macro.parameters for macro, _ in view.defines.get(name, {}).values()}
    counts = {None if given is None or any("..." in word for word in given) else len(given) for given in lists}
    return counts.pop() if len(counts) == 1 else None


def misfit_calls(view: HipView, name: str) -> Iterator[Call]:
    """Calls with more or fewer arguments than the macro `name` takes."""
    arity = macro_arity(view, name)
    for call in calls_of(view, name) if arity is not None else ():
        is_open_ended = any("__VA_ARGS__" in argument for argument in call.arguments)
        if not is_open_ended and max(len(call.arguments), 1) != max(arity or 0, 1):
            yield call._replace(place=call.place._replace(liveness=min(call.place.liveness, view.defined(name))))


def dead_guards(view: HipView, name: str) -> Iterator[Place]:
    """Conditions that test `name`, a spelling of "this is HIP" that the tree never defines, and not the other."""
    others = set(BACKEND_MACROS["hip"]) - {name}
    for place in mentions(view, name) if not view.defined(name) else ():
        directive = place.directive
        if directive and directive.name in OPENS + CONTINUES and not others & set(words(directive.argument)):
            yield place


def _strongest(places: Iterable[Place]) -> Liveness:
    return max((place.liveness for place in places), default=Liveness.DEAD)


def _unmapped(view: HipView, name: str) -> Liveness:
    found = usage(view, name)
    return min(_strongest(found.places), Liveness(Liveness.LIVE - found.provided))


def _unlisted(view: HipView, path: str) -> Liveness:
    cuda = read_backend(view.tree, view.layout, "cuda", view.setting.cmake)
    if not (view.backend.is_complete and cuda.is_complete):
        return Liveness.MAYBE
    return Liveness.LIVE if path in cuda.sources and path not in view.backend.sources else Liveness.DEAD


_TESTS: dict[str, Callable[[HipView, str], Liveness]] = {
    "unmapped": _unmapped,
    "unlisted": _unlisted,
    "included": lambda view, name: _strongest(at for header, at in view.foreign_includes.values() if header == name),
    "miscalled": lambda view, name: _strongest(call.place for call in misfit_calls(view, name)),
    "misspelled": lambda view, name: _strongest(dead_guards(view, name)),
}


def has_fault(tree: Tree, kind: str, name: str, setting: Setting) -> bool | None:
    """None where it cannot be decided."""
    layout = find_layout(tree)
    if layout is None or not tree.get(layout.shim(tree)):
        return None
    holders = []
    if kind == "unmapped":  # the usual case, and most often settled by a plain search
        holders = [path for path in layout.cuda_files(tree) if (e := tree.get(path)) and name.encode() in e.data]
        holders = [path for path in holders if not path.endswith(("vendors/musa.h", "vendors/cuda.h"))]
        if not holders:
            return False
    liveness = _TESTS[kind](HipView(tree, layout, setting, only=holders), name)
    return None if liveness == Liveness.MAYBE else liveness == Liveness.LIVE
