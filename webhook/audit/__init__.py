"""Findings about files or a cluster."""
