"""The only way out of Scheme. Each primitive is declared once, with `@primitive`."""
