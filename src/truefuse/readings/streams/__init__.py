"""Standard input and MQTT → records → rounds."""
