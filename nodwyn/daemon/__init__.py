"""One table of methods, served in-process, on a Unix socket and to the web console."""
