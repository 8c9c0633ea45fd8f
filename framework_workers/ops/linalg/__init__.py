"""Linear algebra: products, norms, decompositions, solvers and the Jacobian matrix."""
