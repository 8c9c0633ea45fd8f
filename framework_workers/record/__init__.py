"""The recorder, which runs inside the user's own script. `tensorspec record` is its other half.

1. The command puts `startup/` on the script's PYTHONPATH, and names a folder for the journals.
2. `startup/sitecustomize.py` waits until the script has imported a framework, and then calls `start`.
3. That framework's module hooks its calls, and hands them to a `Recorder`.
4. The recorder measures the tensors of each distinct call, and writes the call to the process's journal.
5. When the script has ended, the command makes one case file of all journals.
"""

from __future__ import annotations

import importlib

from framework_workers.record.journal import Journal, read_options


def start(framework: str, folder: str) -> None:
    """Record the framework's calls from now on. If that is impossible, the script still runs."""
    options = read_options(folder)
    if framework not in options.frameworks:
        return
    journal = Journal(folder, framework)
    try:
        importlib.import_module(f"{__name__}.{framework}").hook(journal, options)
    except Exception as error:
        journal.warn(f"{framework} cannot be recorded in this interpreter: {error!r}")
