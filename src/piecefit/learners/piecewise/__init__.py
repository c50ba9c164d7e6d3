"""The default learner: a small tree whose boundaries and equations are optimised together."""
