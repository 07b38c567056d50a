"""Learning what a knowledge base leaves open: its hypotheses, and the rules that its modes describe."""
