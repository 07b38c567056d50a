"""Programs that read their labels through one long sum."""
