"""Measures a checkpoint honestly: intervals over groups, controls, hard conditions and speed."""
