"""The scheduler's rules as pure functions: no client, clock or log."""
