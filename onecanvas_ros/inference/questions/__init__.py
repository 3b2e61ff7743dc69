"""Reads what a question in free wording asks to be measured."""
