"""Fits a model to one home: marked recordings, and a threshold for the room. None of it needs torch."""
