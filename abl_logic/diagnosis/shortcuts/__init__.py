"""Reasoning shortcuts: maps from true values to predicted values that leave every result right."""
