import pytest
from support import QUICK

HOSTILE = "</script><img src=x onerror=document.title=1> | `a` it's"
LINES = [
    "misbehave(Tensor.float32((8, 16)))",
    "misbehave(Tensor.float64((8, 16)), 'wrong')",
    "misbehave(Tensor.float32((2,)), 'segfault')",
    f"misbehave(Tensor.float32((3,)), 'raise', {HOSTILE!r})",
    "misbehave(Tensor.float32((4,)), 'slow')",
]


@pytest.fixture
def finished(run):
    return run(*QUICK, "--tscase-html=page.html", "--tscase-time", "--tscase-fail-on-regression", lines=LINES)
