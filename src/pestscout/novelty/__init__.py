"""Turning a method's raw scores into a best guess, a calibrated confidence, and `unknown`."""
