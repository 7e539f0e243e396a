"""Training several systems over seeds, and saying which differences are real."""
