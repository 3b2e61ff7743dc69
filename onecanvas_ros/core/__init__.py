"""Config, records, geometry and errors: what every other package shares."""
