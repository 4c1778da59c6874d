"""Online dimensionality reduction and anomaly detection."""
