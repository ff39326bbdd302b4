"""Event files and agents' own logs, read as input records. Readers translate; they detect nothing."""
