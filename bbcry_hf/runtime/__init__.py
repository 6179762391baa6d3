"""Runs a checkpoint without torch: verdicts for clips, episodes for streams, and a threshold for a room."""
