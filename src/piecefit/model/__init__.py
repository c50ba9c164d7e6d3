"""The fitted model that every learner returns: its parts, prediction, text and storage."""
