"""Finds out which names of native calls a run would refuse, without running a case."""

from __future__ import annotations

from collections.abc import Sequence

from framework_workers.execute.replies import FailureKind
from framework_workers.spec.operation import MappingKind
from pytest_tensorspec.cases.entries import read_entry
from pytest_tensorspec.cases.model import CaseError
from pytest_tensorspec.catalog.bindings import VOCABULARIES
from pytest_tensorspec.catalog.entry import Op
from pytest_tensorspec.catalog.programs import ProgramOp
from pytest_tensorspec.cli.console import tell
from pytest_tensorspec.config.sides import Sides
from pytest_tensorspec.config.targets import Target
from pytest_tensorspec.runtime.environments import StartupError
from pytest_tensorspec.runtime.jobs import Job
from pytest_tensorspec.runtime.runner import Runner


class NativeNames:
    """Asks torch's and JAX's workers which names they refuse, since that depends on the framework's build."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._refusals: dict[tuple[str, Target], str | None] = {}
        self._not_started: set[Target] = set()

    def verify(self, op: Op, targets: Sequence[Target]) -> bool:
        """Raises CaseError for a name that is refused. False if a framework could not be asked."""
        if isinstance(op, ProgramOp):
            return all([self.verify(each, targets) for each in op.called.values()])  # noqa: C419
        framework = op.name.partition(".")[0]
        if framework not in VOCABULARIES or op.mapping(framework, framework).kind is not MappingKind.NATIVE:
            return True
        asked = [each for each in targets if each.framework == framework]
        asked = asked or [self._runner.settings.target(framework)]
        for target in asked:
            if (op.name, target) not in self._refusals and target not in self._not_started:
                self._refusals[op.name, target] = self._refusal(op.name, target)
            if refusal := self._refusals.get((op.name, target)):
                raise CaseError(refusal)
        return self._not_started.isdisjoint(asked)

    def _refusal(self, name: str, target: Target) -> str | None:
        """The worker looks the name up first. A function that it finds then rejects the keyword, and does nothing."""
        job = Job(read_entry(f"{name}(no_such_parameter=None)"), Sides(target))
        try:
            failure = self._runner.run(job).verdict.failure
        except StartupError as error:
            self._not_started.add(target)
            tell(f"warning: the names of native calls were not verified on {target.label}: {error}")
            return None
        return failure.message if failure and failure.kind is FailureKind.REFUSED else None
