"""How fast Bbcry is, as ratios from one run."""
