"""Decoding a network's output. decoder.py opens with the idea."""
