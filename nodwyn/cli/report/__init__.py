"""What `nodwyn log` prints."""
