"""Features from a frozen network, on ONNX Runtime."""
