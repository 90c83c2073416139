"""All that imports PyTorch. It is tested with the versions that scripts/install-deps names."""
