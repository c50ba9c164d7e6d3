"""EMPRR as a mixture of regimes behind logistic gates, fitted by EM."""
