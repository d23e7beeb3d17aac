"""Many meters in one process. Each logs in with its own token, and sends the same report in every round."""

import asyncio
import random
import resource
import ssl
from collections.abc import Mapping
from contextlib import suppress

import uvloop

from webhook.kube.objects import Strings
from webhook.names import METER
from webhook.zones.meter.agent import FIRST_PAUSE, LONGEST_PAUSE
from webhook.zones.meter.protocol import Login


def run(leader: Strings, reports: Mapping[str, bytes]) -> None:
    """`leader` is the data of its ConfigMap, and `reports` are by token."""
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    context = ssl.create_default_context(cadata=leader["ca.crt"])

    async def meter(token: str) -> None:
        pause = FIRST_PAUSE
        while True:
            await asyncio.sleep(random.uniform(pause / 2, pause))
            pause = min(2 * pause, LONGEST_PAUSE)
            with suppress(OSError, RuntimeError):
                address = leader["host"], int(leader["port"])
                reader, writer = await asyncio.open_connection(*address, ssl=context, server_hostname=METER)
                writer.write(Login(token=token).line())
                while await reader.readline():
                    writer.write(reports[token])

    async def all_meters() -> None:
        await asyncio.gather(*map(meter, reports))

    uvloop.run(all_meters())
