"""Ops that only move elements: reshaping, transposing, joining, splitting and diagonals."""
