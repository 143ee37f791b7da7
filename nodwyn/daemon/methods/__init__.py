"""The methods that clients call, one module a subject. `every` imports them all."""
