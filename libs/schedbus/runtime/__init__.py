"""What every process needs: settings, logs, metrics, health and shutdown."""
