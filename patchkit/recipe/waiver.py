"""A finding that the user accepts. It stands apart from the recipe, so that the scan of a folder loads no YAML."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Waiver:
    reason: str
    kind: str = ""
    symbol: str = ""
    file: str = ""
