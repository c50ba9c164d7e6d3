"""A model as a program in another language. Each is a printer of one small expression tree."""
