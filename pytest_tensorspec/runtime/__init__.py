"""Runs cases: the frameworks' environments, their workers, and the runner that takes a case to its verdict."""
