"""The implementation of `infill.Model`, tested with PyTorch 2.11 and 2.16. Start at served.py."""
