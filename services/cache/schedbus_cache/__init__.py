"""Keeps the cluster's state in Redis, and answers queries about it."""
