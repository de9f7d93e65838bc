"""The cluster as objects, indexes and arrays. A fork is cheap, and can be changed freely."""
