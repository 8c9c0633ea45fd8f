"""Decides what measurements mean. It gives typed verdicts, which `report` puts into words."""
