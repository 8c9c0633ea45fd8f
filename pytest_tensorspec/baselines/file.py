"""The baseline file: sorted JSON with one line for each case and target."""

from __future__ import annotations

import json
import math
import platform
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeGuard

from framework_workers.spec import TensorspecError
from framework_workers.spec.errors import unknown
from pytest_tensorspec.baselines.changes import Timing, Tracked
from pytest_tensorspec.cases import text_file
from pytest_tensorspec.cases.files import atomic_write
from pytest_tensorspec.cases.render import plain_id, suffixed_id
from pytest_tensorspec.judge.verdicts import Outcome
from pytest_tensorspec.runtime.environments import has_gpu

BASELINE_VERSION = 1
_HEADER = ("label", "time", "commit", "notes", "versions", "rule")


class BaselineError(TensorspecError):
    pass


@dataclass(slots=True)
class Baseline:
    header: dict[str, Any] = field(default_factory=dict)
    entries: dict[str, Tracked] = field(default_factory=dict)
    """By `ID[TARGET]`."""
    files: dict[str, str] = field(default_factory=dict)
    """Each entry's case file. It serves only to tell when the case is gone."""

    @property
    def rule(self) -> int:
        """The oldest version of the built-in rule under which an entry passed."""
        rule = self.header.get("rule")
        return rule if type(rule) is int else 1

    def name_for(self, case_id: str, variant: str, target: str) -> str:
        """Of the entry that a case has, or would get.

        Which of two cases with one id keeps it depends on their order, so the id alone cannot say whose an entry is.
        """
        plain, suffixed = (f"{each}[{target}]" for each in (plain_id(case_id), suffixed_id(case_id, variant)))
        if suffixed in self.entries:
            return suffixed
        if plain not in self.entries:
            return f"{case_id}[{target}]"
        held, has_plain_id = self.entries[plain].variant, case_id == plain_id(case_id)
        if self.rule == 1 and not held:  # Such an entry does not say.
            return plain if has_plain_id else suffixed
        # The catalog of another release may add other stats to a traced line.
        return plain if held == variant or (held and variant and has_plain_id) else suffixed


def host_label() -> str:
    return f"{platform.system().lower()}-{'cuda' if has_gpu() else 'cpu'}"


def baseline_path(place: Path) -> Path:
    """The file itself, or this kind of host's file in a folder."""
    return place / f"baseline-{host_label()}.json" if place.is_dir() else place


def read_text(path: Path) -> str | None:
    try:
        return text_file.read_text(path)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise BaselineError(f"cannot read the baseline {path}: {error.strerror}") from None


def parse_baseline(text: str, path: Path) -> Baseline:
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        conflict = "; it holds a merge conflict" * ("\n<<<<<<< " in text)
        raise BaselineError(f"the baseline {path} is not valid JSON: {error}{conflict}") from None
    version = content.get("version") if isinstance(content, dict) else None
    if type(version) is int and version > BASELINE_VERSION:
        raise BaselineError(
            f"{path} is of baseline version {version}, and this release reads {BASELINE_VERSION}"
        )
    cases = content.get("cases") if version == BASELINE_VERSION else None
    if not (
        _is_table(cases) and all(map(_is_table, cases.values())) and _is_table(content.get("versions", {}))
    ):
        raise BaselineError(f"{path} is not a tensorspec baseline: it needs a version, and cases by file")
    baseline = Baseline({name: content[name] for name in _HEADER if name in content})
    for file, entries in cases.items():
        for key, entry in entries.items():
            baseline.entries[key], baseline.files[key] = _tracked(entry, f"{path}: {key}"), file
    # Release 0.1.0 did not mark a pass with no reference, but it gave the version of every side.
    labels, targets = (
        set(content.get("versions", {})),
        {key.partition("[")[2][:-1] for key in baseline.entries},
    )
    if baseline.rule == 1 and labels and labels <= targets:
        baseline.entries = {key: replace(each, was_compared=False) for key, each in baseline.entries.items()}
    return baseline


def _is_table(value: Any) -> TypeGuard[dict[str, Any]]:
    return isinstance(value, dict)


def _tracked(entry: Any, where: str) -> Tracked:
    outcome = entry.get("outcome") if _is_table(entry) else None
    if outcome is None:
        raise BaselineError(f'{where}: an entry needs an outcome, as in {{"outcome": "passed"}}')
    if outcome not in (names := [*map(str, Outcome), "failed"]):
        raise BaselineError(f"{where}: {unknown('outcome', str(outcome), names)}")
    outcome = Outcome.ERROR if outcome == "failed" else Outcome(outcome)
    seconds, yardsticks = entry.get("seconds"), entry.get("yardsticks", {})
    tracked = Tracked(outcome, None, str(entry.get("variant", "")), entry.get("compared") is not False)
    if seconds is None:
        return tracked
    if not _is_table(yardsticks) or not all(
        type(each) in (int, float) and 0 < each < math.inf for each in (seconds, *yardsticks.values())
    ):
        raise BaselineError(f"{where}: seconds and yardsticks take numbers above 0")
    return replace(tracked, timing=Timing(seconds, yardsticks))


def _entry(tracked: Tracked) -> str:
    timing = tracked.timing
    times = {"seconds": timing.seconds, "yardsticks": timing.yardsticks} if timing else {}
    variant = {"variant": tracked.variant} if tracked.variant else {}
    compared = {} if tracked.was_compared else {"compared": False}
    return json.dumps({"outcome": tracked.outcome, **times, **variant, **compared}, sort_keys=True)


def write_baseline(baseline: Baseline, path: Path) -> None:
    by_file: dict[str, list[str]] = {}
    for key in sorted(baseline.entries):
        line = f"      {json.dumps(key)}: {_entry(baseline.entries[key])}"
        by_file.setdefault(baseline.files[key], []).append(line)
    blocks = [
        f"    {json.dumps(file)}: {{\n" + ",\n".join(by_file[file]) + "\n    }" for file in sorted(by_file)
    ]
    header = {"version": BASELINE_VERSION} | {name: baseline.header.get(name) for name in _HEADER}
    lines = [f'  "{name}": {json.dumps(value, sort_keys=True)},' for name, value in header.items()]
    with atomic_write(path) as file:
        file.write("\n".join(["{", *lines, '  "cases": {', ",\n".join(blocks), "  }", "}", ""]).encode())
