"""`training.py MODEL [ROUNDS]` makes one training step. With ROUNDS, it then times the recorder that it runs under."""

import statistics
import sys
import time

import torch
import transformers

name, *rounds = sys.argv[1:]
torch.set_num_threads(1)
torch.manual_seed(0)
if "gpt" in name:
    model = transformers.AutoModelForCausalLM.from_pretrained(name)
    tokens, mask = torch.randint(0, 40000, (2, 64)), torch.ones(2, 64, dtype=torch.int64)
    mask[1, 50:] = 0
    batch = {"input_ids": tokens, "attention_mask": mask, "labels": tokens.masked_fill(mask == 0, -100)}
else:
    model = transformers.AutoModelForImageClassification.from_pretrained(name)
    batch = {"pixel_values": torch.randn(2, 3, 224, 224), "labels": torch.tensor([3, 700])}
optimizer = torch.optim.AdamW(model.train().parameters(), lr=1e-5)


def step():
    begun = time.process_time()
    model(**batch).loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    return time.process_time() - begun


def ratio():
    """Of a step in which every call is new to the recorder, and so is measured, to one without the recorder."""
    with torch.overrides._pop_mode_temporarily() as mode:
        plain = step()
    mode._recorder._known.clear()
    mode._recorder._variants.clear()
    return step() / plain


step()
if rounds:
    ratios = sorted(ratio() for _ in range(int(rounds[0])))
    print(f"{name}: {statistics.median(ratios):.2f} times a plain step ({ratios[0]:.2f} to {ratios[-1]:.2f})")
