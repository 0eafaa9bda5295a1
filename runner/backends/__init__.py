"""The two places where scripts run, natively and in Docker. `protocol` says what both offer."""
