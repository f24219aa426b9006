"""The bundled plugins. They use only what an outside plugin may."""
