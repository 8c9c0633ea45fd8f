"""Puts results into words: records, and from those the terminal's text, the log, Markdown, HTML and scripts."""
