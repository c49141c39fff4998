"""From typed columns to the inputs of a learner. All is learned inside a training fold."""
