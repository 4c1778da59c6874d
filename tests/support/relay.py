"""A bad link to a real service: it passes requests on, or fails them as told."""

import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

LOSE_REPLY = "lose the reply"  # after the service has acted
HANG_UP = "hang up"  # before it has


class Relay:
    """`faults` has one entry for each coming POST: None, LOSE_REPLY, HANG_UP, or a status and headers.

    When it is used up, `otherwise` applies.
    """

    def __init__(self, target):
        self.faults, self.otherwise, self.posts = [], None, []
        self._http = httpx.Client(base_url=target, trust_env=False, timeout=60)
        relay = self

        class Handler(BaseHTTPRequestHandler):
            def handle_any(self):
                relay._handle(self)

            do_GET = do_POST = do_PUT = handle_any

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
        self._http.close()

    def _handle(self, request):
        body, fault = request.rfile.read(int(request.headers.get("Content-Length", 0))), None
        if request.command == "POST":
            fault = self.faults.pop(0) if self.faults else self.otherwise
            self.posts.append((time.monotonic(), request.headers))
        if fault == HANG_UP:
            return
        if isinstance(fault, tuple):
            (status, headers), content = fault, b"<html>Not now</html>"
        else:
            reply = self._http.request(
                request.command, request.path, content=body, headers=dict(request.headers)
            )
            status, headers, content = reply.status_code, {}, reply.content
        if fault != LOSE_REPLY:
            request.send_response(status)
            for name, value in {**headers, "Content-Length": len(content)}.items():
                request.send_header(name, value)
            request.end_headers()
            request.wfile.write(content)
