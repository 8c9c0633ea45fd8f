"""New tensors: constants, ranges, copies and casts."""
