"""How tensors reach the process that compares them."""
