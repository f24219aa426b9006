"""Decoding an addressed structure. recovery.py opens with the idea."""
