"""Arithmetic on two tensors, or on a tensor and a number."""
