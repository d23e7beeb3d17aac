"""Resource quantities, as the official client reads them."""

from kubernetes.utils import parse_quantity


def millicores(cpu: str) -> float:
    return float(parse_quantity(cpu) * 1000)
