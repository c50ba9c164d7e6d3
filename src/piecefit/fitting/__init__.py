"""Machinery that the learners share."""
