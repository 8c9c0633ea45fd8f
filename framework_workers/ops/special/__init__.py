"""Special functions that only torch or only JAX has. The oracle is their one reference."""
