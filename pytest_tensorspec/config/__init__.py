"""What users configure: settings, targets and threshold rules, from options and from TOML."""
