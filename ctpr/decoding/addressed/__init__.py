"""Decoding an addressed structure: beliefs about candidates, the search for more, and a guess."""
