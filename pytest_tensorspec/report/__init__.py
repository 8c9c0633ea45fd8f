"""Records of results, and their forms: terminal text, JSON Lines and rerun commands."""
