"""Runs the controllers. Each is a package here that exports `CONTROLLER`."""
