"""Users' formulas: parsing, derivatives and evaluation."""
