"""The bundled dictionary and networks."""
