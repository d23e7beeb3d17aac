"""Keeping one Service per zone for each Service that asks for them."""
