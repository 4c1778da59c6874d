"""The notifier: tells Alertmanager, webhooks and chat channels of incidents."""
