"""Code that runs inside a framework's interpreter. It needs only numpy and that framework."""
