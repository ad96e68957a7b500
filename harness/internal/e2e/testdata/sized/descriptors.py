"""A service that makes a socket and a temporary file for each request. With LEAK=N, every Nth socket stays open."""
import http.server
import itertools
import os
import socket
import tempfile

numbers = itertools.count()


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        descriptor = socket.socket().detach()
        if "LEAK" not in os.environ or next(numbers) % int(os.environ["LEAK"]):
            os.close(descriptor)
        with tempfile.NamedTemporaryFile() as file:
            file.write(b"f")
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_):
        pass


http.server.HTTPServer.request_queue_size = 128
http.server.HTTPServer(("", 8080), Handler).serve_forever()
