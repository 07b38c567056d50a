"""The training loop, the methods that give it targets, and its recovery, checkpoints and priors."""
