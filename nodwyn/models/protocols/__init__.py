"""Messages to request bytes, and reply bytes to a reply. No I/O and no keys."""
