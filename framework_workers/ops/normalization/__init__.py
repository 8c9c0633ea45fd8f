"""Normalisation layers, and the distances between vectors that build on them."""
