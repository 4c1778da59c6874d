"""Requests and replies, as the OpenAPI page shows them. Times are Unix seconds."""
