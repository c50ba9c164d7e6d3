"""Accuracy, size and speed of piecefit's learners beside their peers."""
