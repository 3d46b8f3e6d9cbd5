"""A Dask preload that keeps one broken TLS connection from breaking the others of its thread.

Python leaves a failed system call in OpenSSL's error queue, and then reports it for the next connection
that has to wait: https://github.com/python/cpython/issues/148594.
"""

import ssl
from collections.abc import Callable
from contextlib import suppress
from typing import Any


def _clearing(operation: Callable[..., Any]) -> Any:
    def run(*arguments: Any, **options: Any) -> Any:
        try:
            return operation(*arguments, **options)
        except OSError as error:
            if not isinstance(error, ssl.SSLError):
                with suppress(ssl.SSLError):  # Python empties the queue before it raises this
                    ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).set_ciphers("none")
            raise

    return run


class _Socket(ssl.SSLSocket):
    read = _clearing(ssl.SSLSocket.read)
    send = _clearing(ssl.SSLSocket.send)
    do_handshake = _clearing(ssl.SSLSocket.do_handshake)


def dask_setup(server: object = None) -> None:
    ssl.SSLContext.sslsocket_class = _Socket
