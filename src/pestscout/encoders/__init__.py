"""Turning a specimen's pixels into an embedding."""
