"""What the holder of the Lease does."""
