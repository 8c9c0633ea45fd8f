"""Running one call in one framework, and measuring its results. Nothing here judges."""
