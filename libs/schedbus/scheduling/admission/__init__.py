"""What happens to pods before any node is looked at: defaults, refusals and quotas."""
