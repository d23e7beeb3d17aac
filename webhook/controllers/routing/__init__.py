"""Zone routing in the background: the webhook writes the hints, and the leader sees to it that it is asked."""
