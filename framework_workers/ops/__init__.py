"""The built-in ops, one folder for each family. docs/catalog.md says what a folder holds."""
