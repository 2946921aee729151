"""Boxes in the formats of labelling programs."""
