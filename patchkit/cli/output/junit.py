"""A report's checks as JUnit XML."""

import re
from pathlib import Path
from xml.etree import ElementTree

from patchkit.results import Check, Report, Status

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def write_junit(report: Report, path: str) -> None:
    checks = list(report.checks)
    if report.error and not any(check.status == Status.FAILED for check in checks):
        checks.append(Check("patchkit", Status.FAILED, report.error))  # a run that ended early must not look green
    root = ElementTree.Element("testsuites")
    for job in dict.fromkeys(check.job for check in checks):
        own = [check for check in checks if check.job == job]
        counts = {
            tag: str(sum(c.status == status for c in own))
            for tag, status in (("failures", Status.FAILED), ("skipped", Status.SKIPPED))
        }
        suite = ElementTree.SubElement(root, "testsuite", counts, name=job or "smoke", tests=str(len(own)))
        for check in own:
            name, detail = (_NOT_XML.sub("?", text) for text in (check.name, check.detail))
            case = ElementTree.SubElement(suite, "testcase", classname=job or "smoke", name=name)
            if check.status == Status.PASSED:
                ElementTree.SubElement(case, "system-out").text = detail
            else:
                ElementTree.SubElement(case, "failure" if check.status == Status.FAILED else "skipped", message=detail)
    ElementTree.indent(root)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    ElementTree.ElementTree(root).write(path, "utf-8", xml_declaration=True)
