"""What an operator does to a running installation: check it, and deal with dead letters."""
