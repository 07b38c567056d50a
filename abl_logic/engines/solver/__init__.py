"""The engine that answers by search, one example at a time."""
