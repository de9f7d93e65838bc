"""NUMA zones: what a node reports of them, and which pods they can take."""
