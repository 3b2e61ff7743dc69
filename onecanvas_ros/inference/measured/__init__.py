"""Answers measured from located objects, with no language model."""
