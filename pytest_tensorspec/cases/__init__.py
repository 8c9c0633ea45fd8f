"""The case language, PaddleAPITest's syntax, identity, and the files that hold cases."""
