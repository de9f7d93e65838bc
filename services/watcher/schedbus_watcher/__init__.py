"""Publishes filtered events from the API server to NATS."""
