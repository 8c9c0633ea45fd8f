"""Fourier transforms, window functions and audio features."""
