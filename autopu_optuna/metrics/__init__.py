"""PU scores, prior estimates and calibration: pure functions of arrays."""
