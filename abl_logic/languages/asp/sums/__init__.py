"""Finding a long sum before grounding, which would make a rule over all its terms for each total."""
