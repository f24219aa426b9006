"""Decides whether a close fit proves a guess right."""
