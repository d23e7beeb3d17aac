"""A pod as it would be after admission and binding."""
