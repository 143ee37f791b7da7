"""The bridge to Chibi-Scheme, and the steps that build it. Nothing here is imported at run time."""
