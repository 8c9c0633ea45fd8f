"""A pytest plugin that prints the seconds of collecting and of running, less the wait for the first item.

It also prints the processor time of that stretch, for pytest and for each supervisor with its workers.
"""

import json
import os
import time
from collections import Counter
from pathlib import Path

import pytest

marks, ends, used = [], [], []


def _processor_seconds():
    seconds, waiting = Counter(pytest=time.process_time()), _children(os.getpid())
    for pid in waiting:
        waiting += _children(pid)
        command = Path(f"/proc/{pid}/cmdline").read_text().partition("\0")[0]
        name = next((each for each in ("paddle", "torch", "jax") if f"/{each}-" in command), "oracle")
        ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]
        seconds[name] += sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
    return seconds


def _children(pid):
    return Path(f"/proc/{pid}/task/{pid}/children").read_text().split()


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    marks.append(time.process_time())
    result = yield
    marks.append(time.process_time())
    return result


def pytest_runtest_logfinish():
    if not ends:
        used.append(_processor_seconds())
    ends.append(time.perf_counter())


@pytest.hookimpl(tryfirst=True)
def pytest_sessionfinish():
    used.append(_processor_seconds())


def pytest_unconfigure():
    collecting = marks[1] - marks[0]
    by_process = used[1] - used[0] + Counter(pytest=collecting)
    print(f"\nstopwatch {collecting + ends[-1] - ends[0]} {json.dumps(by_process)}")
