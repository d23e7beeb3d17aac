"""Zone routing: the hints that keep a Service's traffic in its zone without overloading a server."""
