"""Baselines: their file, how a result stands against them, timing a case, and recording the next one."""
