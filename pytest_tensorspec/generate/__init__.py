"""Random valid programs, on which a framework's compiled mode must agree with its eager mode."""
