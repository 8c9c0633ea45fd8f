"""Sweeps functions of one number, and finds their worst errors against the oracle."""
