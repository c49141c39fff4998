"""PU learners: two-step, the baselines and other families. Nothing here knows Optuna."""
