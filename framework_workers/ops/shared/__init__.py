"""Code that the adapters, formulas and views of several families use. It defines no ops."""
