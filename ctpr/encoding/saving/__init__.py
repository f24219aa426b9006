"""A codec as plain JSON data."""
