"""Decides what measurements mean: tolerances, predicates, blame and known differences."""
