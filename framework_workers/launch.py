"""The script that a framework's interpreter runs. It stays readable to old Pythons, to tell them so."""

import importlib.util
import os
import sys


def load_by_location(name: str, path: str) -> None:
    """Import one package or module without putting its neighbours, such as another numpy, on the path."""
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise ImportError("cannot load " + path)
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)


if __name__ == "__main__":
    if sys.version_info < (3, 10):  # noqa: UP036
        sys.exit("a worker needs Python 3.10 or newer, and this is " + sys.version.split()[0])
    here = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != here]
    load_by_location("framework_workers", os.path.join(here, "__init__.py"))

    from framework_workers.supervisor import supervise

    supervise(int(sys.argv[1]))
