"""Segment reductions, and message passing along the edges of a graph."""
