"""Seeded faults and harmless rewrites of ONNX models, with the node that is to blame for each fault."""
