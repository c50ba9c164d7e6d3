"""Model trees: M5', M5Rules and functional trees, on one grower."""
