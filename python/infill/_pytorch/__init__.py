"""All that imports PyTorch. It is tested with versions 2.11 and 2.16."""
