"""The real agent programs, against a scripted model."""
