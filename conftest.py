# The file that pins the format is a fixture, not a suite.
collect_ignore_glob = ["tests/*.tscase"]
