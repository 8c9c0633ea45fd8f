"""Targets, their environments and workers, and the comparator that drives them."""
