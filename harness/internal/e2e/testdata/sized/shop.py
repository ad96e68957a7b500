"""A service whose export needs 60 MiB for a moment. It holds HOLD MiB, and keeps LEAK bytes of each request."""
import http.server
import os

held, leaked = b"h" * (int(os.environ.get("HOLD", 0)) << 20), []


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        report = b"r" * (60 << 20 if self.path == "/export" else 0)
        if "LEAK" in os.environ:
            leaked.append(b"l" * int(os.environ["LEAK"]))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(str(len(report)).encode())

    def log_message(self, *_):
        pass


http.server.HTTPServer.request_queue_size = 128
http.server.HTTPServer(("", 8080), Handler).serve_forever()
