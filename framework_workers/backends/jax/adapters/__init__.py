"""Calls to JAX that take more than renaming arguments, by op family."""
