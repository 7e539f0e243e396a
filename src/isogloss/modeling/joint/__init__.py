"""The joint model of speech recognition and dialect identification, and its blocks."""
