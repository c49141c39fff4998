"""A project: one question, its tables over time, their studies and its checks. The one way in."""
