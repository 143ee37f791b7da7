"""Events become contexts, and contexts become the messages of a request. No I/O."""
