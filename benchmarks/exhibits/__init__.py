"""The models of zoo.py. Each maker writes a model and its reference's calls into a folder."""
