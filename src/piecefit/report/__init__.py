"""Pictures and pages. Nothing here needs a learner."""
