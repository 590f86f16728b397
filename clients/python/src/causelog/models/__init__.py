"""Records the calls that model providers' SDKs make."""
