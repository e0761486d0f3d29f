"""A payments service that makes a refund for every POST, however often it has seen the key.

Run as a script, it is the tool that `keyturn init` expects on port 9000.
"""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    def body(self):
        return self.rfile.read(int(self.headers.get("Content-Length", 0)))

    def answer(self, status, body, headers=()):
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(body), **dict(headers)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    def __init__(self, handler, port=0):
        super().__init__(("127.0.0.1", port), handler)
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Payments(Server):
    def __init__(self, port=0):
        super().__init__(Refunds, port)
        self.refunds = []
        self.by_action = {}
        self.refunded = threading.Event()
        self.may_answer = threading.Event()
        self.may_answer.set()


class Refunds(Handler):
    def do_POST(self):
        body = self.body()
        self.server.refunds.append(json.loads(body))
        self.server.by_action[self.headers["Idempotency-Key"]] = body
        self.server.refunded.set()
        self.server.may_answer.wait()
        self.answer(201, body)

    def do_GET(self):
        if self.path.startswith("/orders/"):
            self.answer(200, b'{"refundable": 1000}')
            return
        body = self.server.by_action.get(self.path.removeprefix("/refunds/"))
        self.answer(200 if body else 404, body or b"{}")


if __name__ == "__main__":
    Payments(9000).serve_forever()
