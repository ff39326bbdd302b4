"""The judges. Each looks for one kind of thing in a `Scene` and puts what it finds into words."""
