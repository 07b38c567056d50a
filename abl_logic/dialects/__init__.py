"""Programs written for ProbLog, DeepProbLog and NeurASP, read as they are."""
