"""The processes that work through what the service has queued."""
