"""The way from a recorded event to the server: redaction, batching, spilling and transports."""
