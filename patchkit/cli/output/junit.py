"""A report's checks as JUnit XML."""

import re
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

from patchkit.results import Check, Report, Status

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_TAGS = {Status.FAILED: "failure", Status.SKIPPED: "skipped"}


def write_junit(report: Report, path: str) -> None:
    checks = list(report.checks)
    if report.error and not any(check.status == Status.FAILED for check in checks):
        checks.append(Check("patchkit", Status.FAILED, report.error))  # a run that ended early must not look green
    root = ElementTree.Element("testsuites")
    for job in dict.fromkeys(check.job for check in checks):
        _add_suite(root, job or "smoke", [check for check in checks if check.job == job])
    ElementTree.indent(root)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    ElementTree.ElementTree(root).write(path, "utf-8", xml_declaration=True)


def _add_suite(root: ElementTree.Element, name: str, checks: list[Check]) -> None:
    counts = Counter(check.status for check in checks)
    suite = ElementTree.SubElement(
        root,
        "testsuite",
        failures=str(counts[Status.FAILED]),
        skipped=str(counts[Status.SKIPPED]),
        name=name,
        tests=str(len(checks)),
    )
    for check in checks:
        case = ElementTree.SubElement(suite, "testcase", classname=name, name=_NOT_XML.sub("?", check.name))
        detail = _NOT_XML.sub("?", check.detail)
        if check.status == Status.PASSED:
            ElementTree.SubElement(case, "system-out").text = detail
        else:
            ElementTree.SubElement(case, _TAGS[check.status], message=detail)
