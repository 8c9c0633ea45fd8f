"""What foreseeing a case's footprint costs, against parsing its line."""

import contextlib

from measuring import best

from pytest_tensorspec.cases.model import CaseError
from pytest_tensorspec.cases.parser import parse_case
from pytest_tensorspec.cases.render import render_case
from pytest_tensorspec.cases.sources import all_entries, open_source
from pytest_tensorspec.catalog import Catalog
from pytest_tensorspec.catalog.footprints import footprint_of


def footprints(options, folder):
    catalog, calls = Catalog(), []
    for entry in all_entries(open_source(options.cases)):
        with contextlib.suppress(CaseError):
            case = catalog.complete(parse_case(entry.text))
            calls.append((case, catalog.op_of(case)))
    lines = [render_case(case) for case, _ in calls]
    ours = best(lambda: [footprint_of(*call) for call in calls]) / len(calls)
    parsing = best(lambda: list(map(parse_case, lines))) / len(calls)
    print(
        f"{len(calls)} cases: {ours * 1e6:.1f} microseconds each, or {ours / parsing:.2f} of parsing the line"
    )
