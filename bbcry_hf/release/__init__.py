"""From trained weights to a checkpoint that others can use: exports, evidence, model card and upload."""
