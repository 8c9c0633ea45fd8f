"""The formulas of the layers that draw no random numbers are their definitions."""

from framework_workers.ops.definitions import by_formula

by_formula("nn.linear", "nn.bilinear", "nn.embedding", "nn.label_smooth", "nn.swiglu")
by_formula("nn.sequence_mask", "nn.gather_tree")
