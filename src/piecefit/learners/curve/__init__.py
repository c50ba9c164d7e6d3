"""Breakpoints in one variable, with any function for each piece."""
