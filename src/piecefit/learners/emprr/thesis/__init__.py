"""EMPRR as published in chapter 4 of the thesis. Equation and section numbers refer to it."""
