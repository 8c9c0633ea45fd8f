"""A fault strikes from the element `at` on, and so only in a tensor that has so many."""

import signal
import time

import torch


def _spoilt(out, x, fault, at):
    flat = out.detach().view(-1)
    rest = flat[at:]
    if fault == "wraps":
        rest.copy_(flat[: rest.numel()].clone())
    elif fault == "one zero":
        rest[:1] = 0
    elif fault == "biased":
        rest *= 1.0001
    elif fault == "an ulp":
        rest[:1] = torch.nextafter(rest[:1], 2 * rest[:1])
    elif fault == "nan":
        rest[:1] = torch.nan
    elif fault == "writes its input":
        x.detach().view(-1)[at : at + 1] += 1
    elif fault == "always":
        flat *= 1.01
    elif fault in ("killed", "aborts"):
        signal.raise_signal(signal.SIGKILL if fault == "killed" else signal.SIGABRT)
    elif fault == "slow":
        time.sleep(at)
    return out


def negate(x, fault=None, at=0):
    return -x


def my_negate(x, fault=None, at=0):
    return x.flip(0) if fault == "reversed" else _spoilt(-x, x, fault, at)


def steep(x, fault=None, at=0):
    return torch.exp(x * 8.1)


def my_steep(x, fault=None, at=0):
    """Its other rounding of the argument makes errors that dwarf most of the elements."""
    return _spoilt(torch.exp(x * 8 + x * 0.1), x, fault, at)


def row_sums(x, fault=None, at=0):
    return x.sum(-1)


def my_row_sums(x, fault=None, at=0):
    return _spoilt(x[..., ::2].sum(-1) + x[..., 1::2].sum(-1), x, fault, at)


def running_sum(x, fault=None, at=0):
    return x.cumsum(0)


def my_running_sum(x, fault=None, at=0):
    return _spoilt((x * 3).cumsum(0) / 3, x, fault, at)


def turned(x, fault=None, at=0):
    return x.flip(0)


def my_turned(x, fault=None, at=0):
    return _spoilt(x.flip(0), x, fault, at)


def peaks(x, weight, fault=None):
    return x.amax(0) * weight


def my_peaks(x, weight, fault=None):
    """At a tie, all of the gradient goes to one element."""
    if fault == "steep in the weight":
        weight = 2 * weight - weight.detach()
    return x.max(0).values * weight
