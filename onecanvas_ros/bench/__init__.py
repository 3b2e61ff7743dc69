"""Benchmarks, and the synthetic room and messages that they and the tests run on."""
