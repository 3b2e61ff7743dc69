"""A seeded simulator: furnished rooms, a robot that drives through them, and true answers."""
