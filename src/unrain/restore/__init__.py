"""Shipped weights, ONNX Runtime, scale and tiles, video and batches."""
