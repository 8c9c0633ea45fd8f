"""The formulas of attention are its definitions."""

from framework_workers.ops.definitions import by_formula

by_formula("nn.scaled_dot_product_attention", "incubate.nn.fused_rotary_position_embedding")
by_formula("incubate.softmax_mask_fuse", "incubate.softmax_mask_fuse_upper_triangle")
