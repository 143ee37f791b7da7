"""The web console's server. The web stack is imported only once the console is asked for."""
