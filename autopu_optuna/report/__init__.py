"""A result as files and sentences for a person: the summary, the sheets and the page."""
