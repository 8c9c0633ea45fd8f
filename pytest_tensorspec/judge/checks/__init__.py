"""`--tscase-check`: holds the target against itself. docs/checks.md tells the rules in words."""
