"""Ops that only the tests and the benchmark on a real GPU use."""

import time

import torch


def nearly_abs(x):
    return x.abs() * 1.001


def own_memory():
    """What torch has allocated, and what is free on the card. The stand-in's torch has no card, and gives zeros."""
    return (
        (torch.cuda.memory_allocated(), torch.cuda.mem_get_info()[0]) if torch.cuda.is_available() else (0, 0)
    )


def peak_memory():
    return torch.cuda.max_memory_allocated()


def filled(size, nudge):
    """A large result that needs no large input."""
    return torch.linspace(1, 2, 1024).mul_(1 + nudge).repeat(size // 1024)


def seconds_on_the_card(size):
    """One read of two tensors, `assert_close` on them, and a copy of one, in this process."""
    a, b = filled(size, 0), filled(size, 1e-7)

    def timed(work):
        samples = []
        for _ in range(3):
            a[0].item()  # It waits for the card.
            start = time.perf_counter()
            try:
                work()
            except RuntimeError:  # Out of memory, which assert_close wraps.
                return float("nan")
            a[0].item()
            samples.append(time.perf_counter() - start)
        return min(samples)

    figures = [
        timed(lambda: (a.sum(), b.sum())),
        timed(lambda: torch.testing.assert_close(a, b)),
        timed(lambda: b.copy_(a)),
    ]
    a = b = None
    if torch.cuda.is_available():
        torch.cuda.reset_peak_memory_stats()
    return figures


def precision_switches():
    matmul = torch.backends.cuda.matmul
    return [
        matmul.allow_tf32,
        torch.backends.cudnn.allow_tf32,
        matmul.allow_fp16_reduced_precision_reduction,
        matmul.allow_bf16_reduced_precision_reduction,
    ]
