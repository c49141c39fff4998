"""What learners see of a table: the task, its sample and folds, and encoded features."""
