"""The solver adapters. clingo and Prolog run in child processes, which can be capped and killed."""
