"""Dynamic resource allocation: which nodes can meet a pod's claims, and how many times."""
