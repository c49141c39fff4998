"""From scores, labels and checks to estimates and advice. Pure functions of arrays."""
