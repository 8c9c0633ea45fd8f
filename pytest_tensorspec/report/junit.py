"""Completes the JUnit file that pytest wrote, with what pytest's own reports could not tell it."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from pathlib import Path
from xml.etree import ElementTree

from framework_workers.spec import TensorspecError
from pytest_tensorspec.cases.files import atomic_write
from pytest_tensorspec.judge.verdicts import Outcome
from pytest_tensorspec.report.changes import regression_text
from pytest_tensorspec.report.records import Record
from pytest_tensorspec.report.standing import Standing
from pytest_tensorspec.report.text import failure_text, headline, inert, junit_properties

_COUNTED = {"failures": "failure", "errors": "error", "skipped": "skipped"}


class JUnit:
    """It reads the file, is told what to change, and writes the file again."""

    def __init__(self, path: Path, prefix: str | None) -> None:
        self._path, self._prefix = path, prefix
        try:
            self._root = ElementTree.parse(path).getroot()
        except (OSError, ElementTree.ParseError) as error:
            raise TensorspecError(f"cannot complete the JUnit file {path}: {error}") from None
        self._suite = next(self._root.iter("testsuite"))
        self._repeated: set[tuple[str | None, str | None]] = set()

    def _names(self, node_id: str) -> tuple[str, str]:
        """The class name and the name, as pytest makes them."""
        address, bracket, parameters = node_id.partition("[")
        file, *classes, name = address.split("::")
        prefix = [self._prefix] if self._prefix else []
        return ".".join(
            [*prefix, re.sub(r"\.py$", "", file.replace("/", ".")), *classes]
        ), name + bracket + parameters

    def _new_case(self, node_id: str, seconds: float) -> ElementTree.Element:
        classname, name = self._names(node_id)
        return ElementTree.SubElement(
            self._suite, "testcase", classname=classname, name=name, time=f"{seconds:.3f}"
        )

    def keep_last_of(self, node_ids: Iterable[str]) -> None:
        self._repeated.update(map(self._names, node_ids))

    def add(self, node_id: str, record: Record, *, gated: bool, with_properties: bool) -> None:
        """It takes the place of any test case of that name."""
        self.keep_last_of([node_id])
        case = self._new_case(node_id, record.seconds)
        if with_properties:
            _add_properties(ElementTree.SubElement(case, "properties"), junit_properties(record))
        if record.fails_run(gated=gated):
            text = regression_text(record) if gated else failure_text(record)
            ElementTree.SubElement(case, "failure", message=text.partition("\n")[0]).text = text
        elif record.outcome is not Outcome.PASSED:
            kind = "pytest.skip" if record.outcome.skips else "pytest.xfail"
            ElementTree.SubElement(case, "skipped", type=kind, message=headline(record))

    def add_standing(self, standing: Standing) -> None:
        if standing.shortfall:
            ElementTree.SubElement(
                self._new_case("tensorspec::verdicts", 0), "failure", message=standing.shortfall
            )
        if warnings := standing.warnings:
            if (properties := self._suite.find("properties")) is None:
                self._suite.insert(0, properties := ElementTree.Element("properties"))
            _add_properties(properties, [("tensorspec_warning", warning) for warning in warnings])

    def write(self) -> None:
        last = {_names_of(case): case for case in self._suite.findall("testcase")}
        self._suite[:] = [
            each
            for each in self._suite
            if _names_of(each) not in self._repeated or last[_names_of(each)] is each
        ]
        cases = self._suite.findall("testcase")
        self._suite.set("tests", str(len(cases)))
        for attribute, tag in _COUNTED.items():
            self._suite.set(attribute, str(sum(case.find(tag) is not None for case in cases)))
        with atomic_write(self._path) as file:
            ElementTree.ElementTree(self._root).write(file, "utf-8", xml_declaration=True)


def _names_of(element: ElementTree.Element) -> tuple[str | None, str | None]:
    return element.get("classname"), element.get("name")


def _add_properties(parent: ElementTree.Element, properties: Collection[tuple[str, object]]) -> None:
    for name, value in properties:
        ElementTree.SubElement(parent, "property", name=name, value=inert(str(value)))
