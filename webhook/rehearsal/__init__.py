"""Dry runs that show whether admission refuses podwright's change. The webhook and `doctor` share them."""
