"""Activation functions and softmaxes."""
