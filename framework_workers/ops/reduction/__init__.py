"""Reductions, cumulative ops, statistics and histograms."""
