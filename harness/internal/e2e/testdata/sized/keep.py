"""A service that keeps BYTES for each request, until it holds MOST such blocks."""
import http.server
import os

size, most, kept = int(os.environ["BYTES"]), int(os.environ["MOST"]), []


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        if len(kept) < most:
            kept.append(b"k" * size)
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_):
        pass


http.server.HTTPServer(("", 8080), Handler).serve_forever()
