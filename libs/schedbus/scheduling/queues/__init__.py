"""Batch queue systems, which hold pods back before any node is looked at."""
