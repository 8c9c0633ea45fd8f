"""Each op's reference, and its kernels. `variants.py` says how they are named and called."""
