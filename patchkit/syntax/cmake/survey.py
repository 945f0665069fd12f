"""Every command that a tree's CMake files can reach, whatever options they are given."""

from collections.abc import Sequence
from typing import NamedTuple

from patchkit.support.trees import Tree
from patchkit.syntax.c.conditions import Liveness
from patchkit.syntax.cmake.interpreter import Frame, Interpreter
from patchkit.syntax.cmake.parser import Call
from patchkit.syntax.cmake.variables import Scope, bare


class Reached(NamedTuple):
    name: str
    words: list[str]
    """With variables replaced. One that may have several values gives a word for each."""


class _Survey(Interpreter):
    def __init__(self, tree: Tree) -> None:
        super().__init__(tree, {}, enters=lambda folder: Liveness.DEAD)
        self.reached: list[Reached] = []

    def _truth_of(self, call: Call, scope: Scope) -> Liveness:
        self._note(call, scope)
        return Liveness.MAYBE

    def _try_command(self, call: Call, frame: Frame) -> None:
        self._note(call, frame.scope)
        super()._try_command(call, frame)

    def _note(self, call: Call, scope: Scope) -> None:
        if words := scope.words(call.arguments):
            self.reached.append(Reached(call.name, list(map(bare, words))))


def reachable_commands(tree: Tree, folders: Sequence[str]) -> list[Reached]:
    """Of those folders, from the top down, and of what they include. Every branch is taken."""
    survey = _Survey(tree)
    survey.run(*folders)
    return survey.reached
