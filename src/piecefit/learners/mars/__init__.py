"""MARS: one equation of hinges and their products, grown in pairs and pruned by GCV."""
