"""Whole recordings: their episodes, the files and the diary made of them, and room calibration."""
