"""The Faust worker: the only part of Loopwatch that imports Faust."""
