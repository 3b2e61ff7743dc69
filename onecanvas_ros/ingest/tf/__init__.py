"""The TF buffer, and poses in the fixed frame."""
