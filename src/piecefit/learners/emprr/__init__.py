"""EMPRR: regimes along a primary attribute, with slanted boundaries (Arumugam 2003)."""
