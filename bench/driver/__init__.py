"""Starts the benchmark programs and reports what they measure."""
