"""Convolutions, and the ops that cut an image into windows or put it together again."""
