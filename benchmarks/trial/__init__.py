"""Does the advice help a real model to repair a program? docs/trial.md has the method."""
