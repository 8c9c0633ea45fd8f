"""Variants of a case, and the smallest case that still fails."""
