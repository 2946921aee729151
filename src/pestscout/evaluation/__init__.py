"""Measuring models and methods."""
