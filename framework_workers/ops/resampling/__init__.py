"""Resizing, sampling, padding and rearranging images."""
