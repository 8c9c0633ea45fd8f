"""Attention, its masked softmaxes and its position embeddings."""
