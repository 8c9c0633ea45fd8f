"""A worker as a process: launching it, supervising it, its request loop and its messages."""
