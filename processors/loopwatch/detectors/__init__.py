"""Pure detectors: state and an event in, state and outputs out."""
