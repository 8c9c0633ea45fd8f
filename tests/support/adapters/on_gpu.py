"""Ops that only the tests and the benchmark on a real GPU use."""

import time

import torch


def nearly_abs(x):
    return x.abs() * 1.001


def own_memory():
    return torch.cuda.memory_allocated(), torch.cuda.mem_get_info()[0]


def peak_memory():
    return torch.cuda.max_memory_allocated()


def filled(size, nudge):
    """A large result that needs no large input."""
    return torch.linspace(1, 2, 1024).mul_(1 + nudge).repeat(size // 1024)


def seconds_on_the_card(size):
    """One read of two tensors, a copy of one, and `assert_close` on them, in this process."""
    a, b = filled(size, 0), filled(size, 1e-7)

    def timed(work):
        samples = []
        for _ in range(3):
            torch.cuda.synchronize()
            start = time.perf_counter()
            try:
                work()
            except (torch.cuda.OutOfMemoryError, RuntimeError):
                return float("nan")
            torch.cuda.synchronize()
            samples.append(time.perf_counter() - start)
        return min(samples)

    figures = [
        timed(lambda: (a.sum(), b.sum())),
        timed(lambda: torch.testing.assert_close(a, b)),
        timed(lambda: b.copy_(a)),
    ]
    a = b = None
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    return figures
