"""How often each rule catches a fault in a user's kernel, and how often it flags a sound kernel.

The ops, in `kernels/`, are not those on which the built-in rule was tuned. Two environment variables change the run:

- `VERDICT_ONLY`: a regex that keeps the cases in whose label it is found, such as "linear bfloat16 one row gradients".
- `VERDICT_SEED`: a whole number, for other data and other places of the faults.
"""

import os
import re
import shutil
from collections import defaultdict
from pathlib import Path

import numpy as np
from kernel_cases import FAULT_SIZES, FAULTS, SOUND_KINDS, STAGES, faulty_cases, sound_cases
from scoring import BUILT_IN, print_header, print_row, score
from support import Lab

REPO = Path(__file__).with_name("kernels")
BASIC_FAULTS = ("scale", "one row", "one element", "smallest 30% zeroed")


def detection(options, folder):
    only = re.compile(os.environ.get("VERDICT_ONLY", ""))
    seed = int(os.environ.get("VERDICT_SEED", "0"))
    shutil.copytree(REPO, folder, dirs_exist_ok=True)
    lab = Lab(folder, (REPO / "pyproject.toml").read_text())
    try:
        tried = {case: score_fault(lab, case, seed) for case in faulty_cases(seed) if only.search(case.label)}
        sound = {
            case: score(lab, case.text, case.target, "reference", seed=seed)
            for case in sound_cases()
            if only.search(case.label)
        }
    finally:
        lab.close()
    faulty = {case: found for case, found in tried.items() if found}

    sizes = ", ".join(f"{100 * size:g}% in {dtype}" for dtype, size in FAULT_SIZES.items())
    print(f"\nFaults caught. Their size is {sizes}.")
    print(f"Of {len(tried)} that were tried, {len(tried) - len(faulty)} changed no result and do not count.")
    print_table("Fault", FAULTS, faulty, STAGES)
    print("\nFalse alarms on sound kernels. The faults were planted in the blocked kernels, so a rule that")
    print("flags those anyway gets credit above for faults that it may not have seen.")
    print_table("Sound kernel", SOUND_KINDS.values(), sound)
    print_misses(faulty)
    print_list(
        "Faults that were neither passed nor a mismatch, which count as missed",
        [f"{case.label}: {found.outcome}" for case, found in faulty.items() if not found.is_decided],
    )
    print_list(
        "Sound cases that the built-in rule flagged",
        [case.label for case, found in sound.items() if BUILT_IN in found.flagged_by],
    )
    print_list(
        "Sound cases that were neither passed nor a mismatch",
        [f"{case.label}: {found.outcome}" for case, found in sound.items() if not found.is_decided],
    )


def score_fault(lab, case, seed):
    """None where the kernel gives the same results without the fault."""
    with_fault, without_fault = (results_of(lab, case, target, seed) for target in ("kernels", "unfaulted"))
    if all(np.array_equal(with_fault[name], without_fault[name]) for name in without_fault):
        return None
    return score(lab, case.text, case.target, "reference", seed=seed)


def results_of(lab, case, target, seed):
    results = {}

    def collect(run):
        results.update({each.name: run.values(each) for each in run.reply("target").outputs})

    outcome = lab.judge(case.text, target, None, inspect=collect, seed=seed).outcome
    if outcome.fails or not results:  # A kernel that raises must not count as a fault that was caught.
        raise RuntimeError(f"{target} cannot run {case.text}: {outcome}")
    return results


def print_table(title, kinds, scores, stages=()):
    print_header("Dtype", title)
    for dtype in FAULT_SIZES:
        of_dtype = [case for case in scores if case.dtype == dtype]
        for kind in kinds:
            print_row((dtype, kind), [scores[case] for case in of_dtype if case.kind == kind])
        if stages:
            basic = [scores[case] for case in of_dtype if case.kind in BASIC_FAULTS]
            print_row((dtype, "scale, row, element and zeroed together"), basic)
        for stage in stages:
            print_row((dtype, f"all in {stage}"), [scores[case] for case in of_dtype if case.stage == stage])
        print_row((dtype, "**all**"), [scores[case] for case in of_dtype])


def print_misses(faulty):
    missed = defaultdict(lambda: defaultdict(list))
    for case, found in faulty.items():
        if BUILT_IN not in found.flagged_by:
            missed[case.op][case.kind].append(f"{case.dtype} {case.stage} {case.sizes}")
    print_list(
        "Faults that the built-in rule missed",
        [
            f"{op}, {kind}: {'; '.join(cases)}"
            for op, kinds in missed.items()
            for kind, cases in kinds.items()
        ],
    )


def print_list(title, lines):
    print(f"\n{title}:\n" if lines else f"\n{title}: none.")
    for line in lines:
        print(f"- {line}")
