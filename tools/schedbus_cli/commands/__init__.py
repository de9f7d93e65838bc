"""A module for each command. It exports `app`, and is imported only when its command runs."""
