"""The one door to the network: bindings, keys, retry delays and redaction."""
