"""The results of `ground check`, as text, JUnit XML and Markdown."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import TYPE_CHECKING

import click

from ground_api.reports import markdown as md
from ground_api.text import at_line, bold, cell, clipped, dim, safe

if TYPE_CHECKING:
    from ground.model.contracts import CheckReport, CheckResult


def _verdict(result: CheckResult) -> str:
    is_warning = result.status == "failed" and not result.blocking
    return "warning" if is_warning else result.status.replace("_", " ")


def _summary(report: CheckReport) -> str:
    counts = Counter(map(_verdict, report.results))
    order = ("failed", "warning", "not checked", "passed")
    parts = ", ".join(f"{counts[word]:,} {word}" for word in order if counts[word])
    return f"The check {'passed' if report.passed else 'did not pass'}: {parts or 'no rules'}."


def _problems(report: CheckReport) -> list[CheckResult]:
    found = (one for one in report.results if one.status != "passed")
    return sorted(found, key=lambda one: (one.name, one.status, not one.blocking))


def _subject(result: CheckResult) -> str:
    return f"{result.column}: {result.rule}" if result.column else result.rule


def _place(result: CheckResult) -> str:
    return at_line(result.contract, result.line) if result.contract else ""


def _detail(result: CheckResult) -> str:
    words = [safe(result.reason)]
    if result.kind == "sql" and result.value is not None:
        words.append(f"It is {cell(result.value)}.")
    if result.examples:
        shown = (
            f'"{clipped(one.value, 40)}"' + (f" (row {one.row:,})" if one.row else "")
            for one in result.examples[:3]
        )
        words.append(f"Such as {', '.join(shown)}.")
    return " ".join(words).strip()


def text(report: CheckReport) -> Iterator[str]:
    for name, results in groupby(_problems(report), lambda one: one.name):
        yield bold(name)
        for one in results:
            colour = "red" if _verdict(one) == "failed" else "yellow"
            verdict = click.style(_verdict(one), fg=colour)
            yield f"  {verdict}  {clipped(_subject(one), 100)}  {dim(_place(one))}".rstrip()
            yield f"    {_detail(one)}"
        yield ""
    yield _summary(report)


def markdown(report: CheckReport) -> Iterator[str]:
    yield f"### {_summary(report)}"
    rows = ((_verdict(r), r.name, _subject(r), _detail(r), _place(r)) for r in _problems(report))
    ordered = sorted(rows, key=lambda row: row[0] != "failed")
    yield from md.table(("result", "table", "rule", "why", "where"), ordered)


def junit(report: CheckReport) -> Iterator[str]:
    """A rule that could not be run is an error if it blocks, and is otherwise skipped."""
    from xml.etree import ElementTree as xml  # noqa: N813

    root = xml.Element("testsuites", name="ground check")
    by_name = sorted(report.results, key=lambda one: one.name)
    for name, results in groupby(by_name, lambda one: one.name):
        suite = xml.SubElement(root, "testsuite", name=safe(name))
        for one in results:
            case = xml.SubElement(suite, "testcase", classname=safe(name), name=safe(_subject(one)))
            if one.status != "passed":
                tag = "failure" if one.status == "failed" else "error"
                problem = xml.SubElement(case, tag if one.blocking else "skipped")
                problem.set("message", _detail(one))
                problem.text = _place(one)
    counted = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    for element in (root, *root):
        for attribute, tag in counted.items():
            element.set(attribute, str(len(element.findall(f".//{tag}"))))
    xml.indent(root)
    yield xml.tostring(root, "unicode", xml_declaration=True)
