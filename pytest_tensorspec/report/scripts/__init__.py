"""Standalone scripts that show a failure with only the framework and numpy."""
