"""What recording adds to a training step of three models from Hugging Face."""

import subprocess
from pathlib import Path

from support import tensorspec

TRAINING = Path(__file__).with_name("training.py")


def overhead(options, folder):
    if not options.transformers:
        print("not run: --transformers must name a Python with torch and transformers")
        return
    for model in ("distilbert/distilgpt2", "google/vit-base-patch16-224", "microsoft/resnet-50"):
        done = tensorspec(
            "record", "-o", folder / "calls.txt", "--", options.transformers, TRAINING, model, "3"
        )
        if done.returncode:
            raise subprocess.SubprocessError(done.stderr)
        print(done.stdout, end="", flush=True)
