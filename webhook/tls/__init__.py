"""Issuing, rotating and reloading certificates."""
