"""One folder for each method: its estimator, search and kernels."""
