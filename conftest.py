pytest_plugins = ["pytester"]
collect_ignore_glob = ["tests/*.tscase"]
