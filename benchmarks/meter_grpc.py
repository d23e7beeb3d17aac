"""A program for either end of one long gRPC stream: `serve PORT`, or `stream HOST:PORT MESSAGES`."""

import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import grpc

MESSAGE_BYTES, MESSAGES_A_SECOND = 50_000, 10


def serve(port: str) -> None:
    echo = grpc.stream_stream_rpc_method_handler(lambda requests, _: requests)
    server = grpc.server(ThreadPoolExecutor(1), [grpc.method_handlers_generic_handler("bench", {"Echo": echo})])
    server.add_insecure_port(f"0.0.0.0:{port}")
    server.start()
    print("serving", flush=True)
    server.wait_for_termination()


def stream(target: str, messages: str) -> None:
    """Prints how many bytes it sent and received."""

    def requests() -> Iterator[bytes]:
        for _ in range(int(messages)):
            yield bytes(MESSAGE_BYTES)
            time.sleep(1 / MESSAGES_A_SECOND)

    with grpc.insecure_channel(target, [("grpc.enable_http_proxy", 0)]) as channel:
        received = sum(map(len, channel.stream_stream("/bench/Echo")(requests())))
    print(int(messages) * MESSAGE_BYTES + received)


if __name__ == "__main__":
    {"serve": serve, "stream": stream}[sys.argv[1]](*sys.argv[2:])
