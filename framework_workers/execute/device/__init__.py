"""Keeping results on the GPU, and measuring them there."""
