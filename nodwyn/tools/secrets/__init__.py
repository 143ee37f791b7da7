"""Keeping the user's secrets from commands, and from what tools give back."""
