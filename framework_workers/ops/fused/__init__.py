"""Fused and quantised layers."""
