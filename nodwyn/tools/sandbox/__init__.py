"""What a command can see, change and reach."""
