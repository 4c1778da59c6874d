"""The only code that knows Redis: keys, scripts, leases and the embedded server."""
