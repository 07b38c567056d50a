"""Mode declarations, and the candidate programs that they describe."""
