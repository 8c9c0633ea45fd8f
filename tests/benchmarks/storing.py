"""The size and speed of `.tscase` files."""

import random
import re

import zstandard
from measuring import PYTEST, TENSORSPEC, process

from pytest_tensorspec.cases.sources import open_source
from pytest_tensorspec.cases.text_file import TextFile


def _corpus(options):
    if options.corpus:
        return [line for _, line in TextFile(options.corpus).lines()]
    rng = random.Random(0)
    ops = rng.choices(
        ["abs", "exp", "sin", "tanh", "mean", "sum", "nn.functional.relu"], range(1, 8), k=250_000
    )
    return [f'paddle.{op}(Tensor({[rng.randint(1, 99) for _ in range(3)]},"float32"), )' for op in ops]


def _pack(folder):
    seconds, peak, _ = process([*TENSORSPEC, "pack", "all.txt", "-o", "all.tscase", "--skip-invalid"], folder)
    return seconds, peak, (folder / "all.tscase").stat().st_size


def packing(options, folder):
    lines = _corpus(options)
    (folder / "all.txt").write_text("\n".join(lines))
    seconds, peak, size = _pack(folder)
    as_text = len(zstandard.compress("\n".join(sorted(lines)).encode(), 19))
    print(f"{len(lines)} lines: {len(lines) / seconds:.0f} a second, peak {peak:.0f} MB")
    print(
        f"{size} bytes, {size / len(lines):.2f} a case; sorted text under zstd -19 is {as_text}, {as_text / size:.2f} times as large"
    )


def ten_million(options, folder):
    """Each line again and again, with its first dimension changed."""
    lines = [re.split(r"(?<=Tensor\(\[)(\d+)", line, maxsplit=1) for line in _corpus(options)]
    lines = [parts for parts in lines if len(parts) == 3 and len(parts[2]) < 1000]
    with (folder / "all.txt").open("w") as file:
        for copy in range(-(-10_000_000 // len(lines))):
            file.writelines(
                f"{before}{int(first) + copy * 100_003}{after}\n" for before, first, after in lines
            )
    seconds, peak, size = _pack(folder)
    source = open_source(folder / "all.tscase")
    total, by_size = sum(source.counts.values()), sorted(source.counts, key=source.counts.get)
    print(f"packed {total} cases in {seconds:.0f} s, peak {peak:.0f} MB, to {size / 2**20:.1f} MB")
    ordinary, largest = by_size[len(by_size) // 2], by_size[-1]

    def last_node(op):
        (entry,) = source.entries({op: [source.counts[op] - 1]}, lambda _: True)
        return f"all.tscase::{op}::{entry.id}[paddle]"

    for what, arguments in {
        f"the median op ({source.counts[ordinary]} cases)": [
            "--tscase=all.tscase",
            f"--tscase-op={ordinary}",
        ],
        "an id in it": [last_node(ordinary)],
        "a sample of 1000": ["--tscase=all.tscase", "--tscase-sample=1000"],
        f"an id in the largest op ({source.counts[largest]} cases)": [last_node(largest)],
        "all, in groups of 1000": ["--tscase=all.tscase", "--tscase-group=1000"],
        "all, ungrouped": ["--tscase=all.tscase"],
    }.items():
        seconds, peak, output = min(
            process([*PYTEST, "--collect-only", *arguments], folder) for _ in range(3)
        )
        print(f"{what}: {seconds:.2f} s, {peak:.0f} MB ({output.strip().splitlines()[-1][:60]})")
