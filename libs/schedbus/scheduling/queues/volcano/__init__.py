"""Volcano: its queues, their ceilings, and its gangs."""
