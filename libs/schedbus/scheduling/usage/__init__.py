"""Who holds what, and what is left of the GPUs."""
