"""The page of `replay --html`. It has no script and loads nothing."""
