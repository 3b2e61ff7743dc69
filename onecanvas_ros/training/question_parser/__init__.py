"""Trains the model that reads questions, on synthetic ones."""
