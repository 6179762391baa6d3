"""Whole recordings: their episodes, and the files and the diary made of them."""
