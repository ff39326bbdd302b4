"""Does the advice help a real model to repair a program? docs/figures.md has the method."""
