"""Two callables and their arguments as a case, which runs in the test's own process."""
