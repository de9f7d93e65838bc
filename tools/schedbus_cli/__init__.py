"""The `schedbus` command."""
