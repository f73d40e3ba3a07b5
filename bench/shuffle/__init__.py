"""Baton's shuffle service beside Spark's."""
