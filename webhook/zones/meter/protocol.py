"""What a meter and the leader say to each other: one line of JSON for each message, over TLS.

The meter sends a `Login`. Then, in each round, the leader sends a `Request` and the meter answers with a `Report`.
"""

from ipaddress import IPv4Address, IPv6Address
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, IPvAnyNetwork

LONGEST_ROUND = 10
LONGEST_LINE = 8 * 1024 * 1024  # more than full sets take

_Count = Annotated[int, Field(ge=0, le=10**12)]  # more than a node sends in a round
# By `dialled_key`, and then by the address that answered: the bytes, and the new connections.
Pairs = dict[str, dict[str, tuple[_Count, _Count]]]


def dialled_key(address: str, protocol: int, port: int) -> str:
    return f"{address} {protocol} {port}"


class Message(BaseModel):
    model_config = ConfigDict(cache_strings=False)  # addresses seldom repeat, so the cache only costs

    def line(self) -> bytes:
        return self.model_dump_json().encode() + b"\n"


class Login(Message):
    version: Literal[1] = 1
    token: str


class Request(Message):
    refusal: str = ""  # of the login. The connection ends then.
    ranges: list[IPvAnyNetwork] = []  # that hold all the cluster's endpoints
    # A Service's address and port. A meter that dials it and counts nothing knows that it sees no Service.
    probe: tuple[IPv4Address | IPv6Address, int] | None = None


class Report(Message):
    """What was counted since the last one."""

    service: Pairs = {}
    direct: Pairs = {}
    is_bypassed: bool = False
    service_overflow: bool = False
    direct_overflow: bool = False
