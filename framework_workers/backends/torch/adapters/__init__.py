"""Calls to torch that take more than renaming arguments, by op family."""
