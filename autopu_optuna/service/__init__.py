"""Storage, a study's settings and data, the queue of trials, workers and the dashboard."""
