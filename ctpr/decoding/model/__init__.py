"""The chance of each symbol at each position, from a tensor and the counts of pairs."""
