"""Reading and writing elements by subscript, slice, index or mask."""
