"""Experiments: hide positives in labelled tables, run methods on the same folds, and compare."""
