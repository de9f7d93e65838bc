"""Kueue: its queues, flavors and cohorts."""
