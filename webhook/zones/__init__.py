"""From EndpointSlices to a view of a Service by zone."""
