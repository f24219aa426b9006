"""The paper's experiments. Each fills in its own section of the report."""
