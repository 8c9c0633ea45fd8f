"""Reference formulas for ops that a framework lacks, written once for all frameworks.

Each takes the backend's `namespace` first: the framework's own array functions under numpy's names.
"""
