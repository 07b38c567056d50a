"""Learning rules from mode declarations, together with the network."""
