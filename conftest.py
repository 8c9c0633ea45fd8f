# What a release wrote, and the repo that it wrote it in, are fixtures: neither suites nor tests of ours.
collect_ignore = ["tests/released/repo", "tests/released/written"]
