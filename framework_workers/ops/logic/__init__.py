"""Comparisons, and logical and bitwise operations."""
