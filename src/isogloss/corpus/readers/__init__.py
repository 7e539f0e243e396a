"""One reader for each format. Those for files give a list of `Row`."""
