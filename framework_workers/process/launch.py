"""The script that a framework's interpreter runs. It stays readable to old Pythons, to tell them so."""

import os
import sys

if __name__ == "__main__":
    if sys.version_info < (3, 10):  # noqa: UP036
        sys.exit("a worker needs Python 3.10 or newer, and this is " + sys.version.split()[0])
    here = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != here]

    # The package's neighbours, such as the plugin's numpy, must not be found. Its own `__init__` imports nothing.
    sys.path.insert(0, os.path.dirname(os.path.dirname(here)))
    import framework_workers  # noqa: F401

    del sys.path[0]

    from framework_workers.process.supervisor import supervise

    supervise(int(sys.argv[1]))
