"""A client that fills a server's cache, or keeps its workers busy. It is also that busy application."""
import socket
import subprocess
import sys
import threading
import time


def app(environ, respond):
    until = time.process_time() + 0.05
    while time.process_time() < until:
        pass
    respond("200 OK", [])
    return []


def connect(port):
    for _ in range(200):
        try:
            return socket.create_connection(("127.0.0.1", port))
        except OSError:
            time.sleep(0.1)
    sys.exit("no server")


def store(port, command):
    server, value = connect(port), b"x" * 30000
    for key in range(12000):
        server.sendall(command(b"%08d" % key, value))
        if not server.recv(4096):
            sys.exit("the server has gone")


def request_for(seconds):
    until = time.time() + seconds
    while time.time() < until:
        with connect(8000) as server:
            server.sendall(b"GET / HTTP/1.0\r\n\r\n")
            server.recv(4096)


if __name__ == "__main__":
    if sys.argv[1] == "redis":
        store(6379, lambda k, v: b"*3\r\n$3\r\nSET\r\n$8\r\n%s\r\n$%d\r\n%s\r\n" % (k, len(v), v))
    elif sys.argv[1] == "memcached":
        store(11211, lambda k, v: b"set %s 0 0 %d\r\n%s\r\n" % (k, len(v), v))
    elif sys.argv[1] == "postgres":
        connect(5432)
        time.sleep(1)
        subprocess.run(["psql", "-h127.0.0.1", "-Upostgres", "-c", "create unlogged table t (v text)", "-c",
                        "insert into t select repeat('x', 1000) from generate_series(1, 600) a, generate_series(1, 500) b"],
                       check=True)
    else:
        for _ in range(4):
            threading.Thread(target=request_for, args=(4,)).start()
