"""Storage, a study's settings and data, the queue of trials, and workers."""
