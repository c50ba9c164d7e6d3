"""SeCoReg: lists of regression rules, learned by separating rows and conquering the rest."""
