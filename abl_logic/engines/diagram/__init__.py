"""The compiled engine: layered decision diagrams, how they are built, and the sweeps that query them."""
