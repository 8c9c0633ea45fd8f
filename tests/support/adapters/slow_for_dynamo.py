import time

import torch


@torch.compiler.assume_constant_result
def _pause():
    time.sleep(4)
    return 2


def slow_to_trace(x):
    return x * _pause()
