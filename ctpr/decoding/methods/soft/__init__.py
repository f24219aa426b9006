"""The soft decoder. decoder.py opens with its idea."""
