import os

from hypothesis import settings

# Many tests start Loopwatch in a process of its own, and each would compile it anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")
