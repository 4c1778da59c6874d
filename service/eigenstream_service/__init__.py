"""The HTTP service: ingest, queries and the dashboard. It keeps no state of its own."""
