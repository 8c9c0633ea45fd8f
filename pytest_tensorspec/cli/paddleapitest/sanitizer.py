"""Runs each line under a tool such as compute-sanitizer, whose exit code is all that tells of an error."""

from __future__ import annotations

import argparse
import json
import shlex
import shutil
from dataclasses import dataclass

from framework_workers.spec import TensorspecError
from pytest_tensorspec.config.severity import Severity
from pytest_tensorspec.judge.verdicts import Cause, Outcome

_ERROR_CODE = 86
_CODES_OF_PYTEST = range(6)


@dataclass(frozen=True, slots=True)
class Sanitizer:
    command: list[str]
    error_code: int

    @classmethod
    def of(cls, options: argparse.Namespace) -> Sanitizer | None:
        if not options.use_compute_sanitizer:
            return None
        code = _ERROR_CODE if options.sanitizer_error_exitcode is None else options.sanitizer_error_exitcode
        if code in _CODES_OF_PYTEST or not 0 <= code <= 255:
            raise TensorspecError(
                f"--sanitizer_error_exitcode takes 6 to 255, since pytest has the rest, not {code}"
            )
        written = (
            options.sanitizer_command or f"compute-sanitizer --target-processes all --error-exitcode={code}"
        )
        try:
            command = shlex.split(written)
        except ValueError as error:
            raise TensorspecError(f"--sanitizer_command: {error}") from None
        if not (command and shutil.which(command[0])):
            raise TensorspecError(f"--use_compute_sanitizer: there is no program to run {written!r} with")
        return cls(command, code)

    def judged(self, results: list[str], status: int) -> list[str]:
        """The log's lines for one case, as a crash if the tool found an error."""
        if not results:
            raise TensorspecError(
                f"under {self.command[0]}, the run ended with exit code {status} and no result"
            )
        # The command may choose an exit code of its own, and pytest itself ends with 0 after a pass.
        has_passed = json.loads(results[-1])["outcome"] in (Outcome.PASSED, Outcome.KNOWN)
        if status != self.error_code and not (status and has_passed):
            return results
        changes = {
            "outcome": Outcome.CRASH,
            "severity": Severity.CRASH,
            "cause_kind": Cause.SIDE_FAILED,
            "cause": "the sanitizer found an error",
            "reason": f"the run under {self.command[0]} ended with exit code {status}",
        }
        return [f"{json.dumps(json.loads(raw) | changes)}\n" for raw in results]
