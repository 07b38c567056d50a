"""A program for each example: compiled once, kept within bounds, and swept together."""
