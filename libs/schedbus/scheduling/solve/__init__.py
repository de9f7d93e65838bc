"""The questions that the rules can answer. A solver knows no rule but by its interface."""
