"""What a project has learned, and tells its later sessions."""
