"""The formulas of the normalisations are their definitions."""

from framework_workers.ops.definitions import by_formula

by_formula("nn.batch_norm", "nn.layer_norm", "nn.rms_norm", "nn.group_norm", "nn.instance_norm")
by_formula("nn.local_response_norm", "nn.normalize", "nn.pairwise_distance", "nn.cosine_similarity")
