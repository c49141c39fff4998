"""From trials to a model, and a held-out score for every row."""
