"""What is in the files of a workspace, and who wrote it."""
