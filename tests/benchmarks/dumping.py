"""What `tensorspec compare` finds in dumps of real models, and the memory that it takes."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
from support import ROOT, tensorspec, with_path

FAULTY_MODULES = {
    "openai-community/gpt2": "transformer.h.3.mlp.c_proj",
    "HuggingFaceTB/SmolLM2-135M-Instruct": "model.layers.10.mlp.down_proj",
    "distilbert/distilgpt2": "transformer.h.4.attn.c_proj",
}
FACTORS = {"float32": 1.01, "float16": 1.01, "bfloat16": 1.1}
SCRIPT = """
import json, sys, torch
from transformers import AutoModelForCausalLM, AutoTokenizer
from pytest_tensorspec import dump

name, module, runs = json.loads(sys.argv[1])
text = "Rain fell on the harbour all night, and by morning the boats that had not been tied up twice were gone."
tokens = AutoTokenizer.from_pretrained(name)(text, return_tensors="pt").input_ids
for folder, (dtype, attention, factor) in runs.items():
    model = AutoModelForCausalLM.from_pretrained(name, dtype=dtype, attn_implementation=attention)
    model.get_submodule(module).register_forward_hook(lambda module, inputs, out: out * factor)
    with torch.no_grad(), dump(model, folder):
        model(tokens, labels=tokens)
"""


def models(options, folder):
    """The sound and the faulty half-precision runs compute attention in another way than the noise's run."""
    if not options.transformers:
        print("it needs --transformers PYTHON")
        return
    runs = {"baseline": ("float32", "sdpa", 1), "float32_faulty": ("float32", "sdpa", FACTORS["float32"])}
    comparisons = [["float32_faulty"], ["bfloat16_sound", "--precision", "coarser"]]
    for dtype in ("float16", "bfloat16"):
        runs[f"{dtype}_noise"] = dtype, "sdpa", 1
        for kind, factor in (("sound", 1), ("faulty", FACTORS[dtype])):
            runs[f"{dtype}_{kind}"] = dtype, "eager", factor
            comparisons.append([f"{dtype}_{kind}", "--noise", f"{dtype}_noise"])
    for name, module in FAULTY_MODULES.items():
        print(f"{name}, with the fault in {module}")
        command = [options.transformers, "-c", SCRIPT, json.dumps([name, module, runs])]
        subprocess.run(command, cwd=folder, env=with_path(ROOT), check=True)
        for words in comparisons:
            # Only eager attention returns its weights.
            flags = "--brief", "--allow-missing", r".*attn\.out\.1"
            lines = tensorspec("compare", "baseline", *words, *flags, cwd=folder).stdout.splitlines()
            told = [line for line in lines if line.startswith(("first difference", "largest error"))]
            print(f"  {' '.join(words)}: {lines[-1]}", *told, sep="\n    ", flush=True)
        for run in runs:
            shutil.rmtree(folder / run)


def memory(options, folder):
    """The largest comes last, since a process starts with the peak of the one that started it."""
    for count, elements in ((10, 1 << 20), (100, 1 << 20), (10_000, 16), (1, 1 << 26)):
        values = np.random.default_rng(0).standard_normal(elements, np.float32)
        for side, array in (("a", values), ("b", values * np.float32(1.01))):
            shutil.rmtree(folder / side, ignore_errors=True)
            (folder / side).mkdir()
            for index in range(count):
                np.save(folder / side / f"dump_index={index}___name=layers.{index}.out.npy", array)
        del values, array
        command = [sys.executable, "-m", "pytest_tensorspec.cli", "compare", "a", "b", "--log", "log"]
        process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        assert os.waitstatus_to_exitcode(status) == 1
        seconds = usage.ru_utime + usage.ru_stime
        print(
            f"{count} x {elements * 4} bytes: {usage.ru_maxrss / 1024:.0f} MB at most, {seconds:.1f} s of CPU"
        )
