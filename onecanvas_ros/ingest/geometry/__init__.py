"""Checks what TF and the calibration say against what the cameras see."""
