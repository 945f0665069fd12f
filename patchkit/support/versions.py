"""Ranges of ROCm versions, as recipes and patches write them."""

import re

_CLAUSE = re.compile(r"(>=|<=|==|!=|~=|<|>)?\s*(\d{1,9}(?:\.\d{1,9})*)(\.\*)?")


def is_version(text: str) -> bool:
    return bool(re.fullmatch(r"\d{1,9}(\.\d{1,9})*", text))


def is_range(text: str) -> bool:
    return all(_CLAUSE.fullmatch(clause.strip()) for clause in text.split(","))


def in_range(version: str, wanted: str) -> bool:
    """Each bound is compared at its own precision: 6.4.3 is within `6.4` and `<=6.4`, and not `>6.4`."""
    for clause in wanted.split(","):
        match = _CLAUSE.fullmatch(clause.strip())
        assert match, "ranges are checked where they are read"
        bound = _numbers(match[2])
        have = (_numbers(version) + [0] * len(bound))[: len(bound)]
        verdicts = {
            "==": have == bound,
            "!=": have != bound,
            "<": have < bound,
            "<=": have <= bound,
            ">": have > bound,
            ">=": have >= bound,
            "~=": have >= bound and have[:-1] == bound[:-1],
        }
        if not verdicts[match[1] or "=="]:
            return False
    return True


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]
