"""The conversions to Python's numbers are defined by their formula."""

from framework_workers.ops.definitions import by_formula

by_formula("Tensor.__bool__", "Tensor.__int__", "Tensor.__float__")
