"""Writes the tables of faults in docs/scan.md from the registry: python scripts/fault_tables.py"""

import re
from pathlib import Path

from patchkit.faults.model import Fault, Phase
from patchkit.faults.registry import all_faults

PAGE = Path(__file__).parent.parent / "docs/scan.md"


def section_of(fault: Fault) -> str:
    if fault.find:
        return "found in text"
    if any(sign.phase == Phase.RUN for sign in fault.signs):
        return "found at run time"
    return "found by a tool"


def table(section: str) -> str:
    faults = [fault for fault in all_faults() if section_of(fault) == section]
    rows = [["Kind", "Fault", "What `--fix` writes"], ["---"] * 3]
    rows += [[f"`{fault.kind}`", fault.summary, fault.remedy] for fault in faults]
    if not any(fault.remedy for fault in faults):
        rows = [row[:2] for row in rows]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def with_tables(page: str) -> str:
    marked = re.compile(r"<!-- (found [\w ]+) -->\n.*?<!-- end -->", re.DOTALL)
    return marked.sub(lambda found: f"<!-- {found[1]} -->\n{table(found[1])}<!-- end -->", page)


if __name__ == "__main__":
    PAGE.write_text(with_tables(PAGE.read_text()))
