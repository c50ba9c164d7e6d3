"""Measuring a model's error, and the plain linear fit to measure it against."""
