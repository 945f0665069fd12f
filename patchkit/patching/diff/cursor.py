"""A reading position in a patch file."""

from dataclasses import dataclass

from patchkit.errors import UsageError

RECUT = "Get the patch again from where it came, or make it again with `git diff`."


@dataclass
class Cursor:
    name: str
    lines: list[str]
    lost_last_newline: bool = False
    index: int = 0

    @property
    def at_end(self) -> bool:
        return self.index >= len(self.lines)

    @property
    def place(self) -> str:
        return f"{self.name}:{min(self.index + 1, len(self.lines))}"

    def peek(self, ahead: int = 0) -> str:
        """Empty past the end."""
        if self.index + ahead >= len(self.lines):
            return ""
        return self.lines[self.index + ahead]

    def take(self) -> str:
        """The next line, without its ending."""
        self.index += 1
        return self.peek(-1).rstrip("\r\n")

    def at_file_names(self, ahead: int = 0) -> bool:
        return self.peek(ahead).startswith("--- ") and self.peek(ahead + 1).startswith("+++ ")

    def error(self, problem: str, hint: str = RECUT) -> UsageError:
        return UsageError(f"{self.place}: {problem}", hint)
