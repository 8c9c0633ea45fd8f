"""A pytest plugin that prints the seconds of collecting and of running, less the wait for the first item."""

import time

import pytest

marks, ends = [], []


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    marks.append(time.process_time())
    result = yield
    marks.append(time.process_time())
    return result


def pytest_runtest_logfinish():
    ends.append(time.perf_counter())


def pytest_unconfigure():
    print(f"\nstopwatch {len(ends)} {marks[1] - marks[0] + ends[-1] - ends[0]}")
