"""Figures that read across features."""
