"""A processor: the checkpoint engine, run by Faust through an adapter, with health and metrics."""
