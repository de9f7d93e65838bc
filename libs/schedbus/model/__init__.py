"""Plain data: trimmed Kubernetes objects, quantities, events and answers."""
