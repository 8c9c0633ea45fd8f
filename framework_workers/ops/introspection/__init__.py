"""Questions about a tensor's shape and dtype, and its values as Python objects."""
