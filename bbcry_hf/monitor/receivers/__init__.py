"""Where a monitor's events go: a log, a webhook, a phone, a command and an MQTT broker."""
