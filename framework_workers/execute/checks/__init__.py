"""What `--tscase-check` measures: derivatives beside finite differences, and variations of a call."""
