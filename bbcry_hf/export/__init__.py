"""Checkpoints as ONNX and TorchScript, checked against torch."""
