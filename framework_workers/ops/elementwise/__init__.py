"""Elementary and special functions, element by element."""
