"""Putting the application on a port."""

import ipaddress
import logging
import socket

import uvicorn
from fastapi import FastAPI
from starlette.middleware.trustedhost import TrustedHostMiddleware

from boxwright.core.errors import BoxwrightError
from boxwright.core.memory import keep_freed_memory

log = logging.getLogger(__name__)


def listen(app: FastAPI, host: str, port: int) -> None:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise BoxwrightError(f"cannot listen on {host}, port {port}: {error.strerror}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    address, port = listener.getsockname()[:2]
    if not ipaddress.ip_address(address).is_loopback:
        log.warning("Anyone who can reach this address can use the model: there is no login")
    elif family == socket.AF_INET:  # or a web page could reach it under a name of its own
        app.add_middleware(TrustedHostMiddleware, allowed_hosts=["localhost", host, address])
    log.info("Serving on http://%s:%d", f"[{host}]" if ":" in host else host, port)
    keep_freed_memory(32)
    config = uvicorn.Config(app, log_level="warning", access_log=False, server_header=False)
    uvicorn.Server(config).run([listener])
