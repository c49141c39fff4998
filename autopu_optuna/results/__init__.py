"""A study -> its model, shortlist, summary and report."""
