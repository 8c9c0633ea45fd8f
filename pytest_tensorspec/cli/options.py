"""The options that `run` and `shrink` share."""

from __future__ import annotations

from pytest_tensorspec.cases.header import Header
from pytest_tensorspec.config.settings import Settings, load_settings
from pytest_tensorspec.config.sides import Sides


def configured(
    chosen: Header,
    *,
    seed: int | None,
    timeout: float | None,
    threshold: list[str] | None,
    repeat: bool,
    memory_budget: str | None,
    check: list[str] | None = None,
    no_grad: bool = False,
) -> tuple[Settings, Sides, list[str]]:
    """The settings, who runs the case, and the options that a rerun command needs."""
    rules = threshold or ()
    settings = load_settings(
        chosen=chosen,
        thresholds=rules,
        seed=seed,
        timeout=timeout,
        repeat=repeat or None,
        memory_budget=memory_budget,
        check=check or None,
        no_grad=no_grad or None,
    )
    (sides,) = settings.sides(Header())
    rerun = [f"--seed={settings.seed}", *(f"--threshold={rule}" for rule in rules), *["--repeat"] * repeat]
    rerun += [f"--check={each}" for each in check or ()] + ["--no-grad"] * no_grad
    return settings, sides, rerun
