"""Runs a checkpoint without torch: verdicts for clips, and episodes for streams."""
