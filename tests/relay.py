"""A network between a client and a server, on loopback, that a test can slow down, hang or cut."""

import socket
import threading
import time
from contextlib import contextmanager, suppress


class Relay:
    def __init__(self, server, target):
        self.port, self.target = server.getsockname()[1], target
        self.bits_per_s, self.bytes_up, self.era = None, 0, 0
        self.is_down, self._open = False, []
        threading.Thread(target=self._accept, args=(server,), daemon=True).start()

    def hang(self):
        """Open connections pass nothing more, and are not closed. New ones work."""
        self.era += 1

    def set_down(self, is_down):
        """While it is down, every connection is closed."""
        self.is_down = is_down
        while is_down and self._open:
            with suppress(OSError):
                self._open.pop().shutdown(socket.SHUT_RDWR)

    def _accept(self, server):
        with suppress(OSError):
            while True:
                near, far = server.accept()[0], socket.create_connection(("127.0.0.1", self.target))
                self._open += [near, far]
                self.set_down(self.is_down)
                for pair in ((near, far, True), (far, near, False)):
                    threading.Thread(target=self._pump, args=(*pair, self.era), daemon=True).start()

    def _pump(self, source, sink, is_upstream, era):
        with suppress(OSError), source:
            while content := source.recv(2048):
                if is_upstream:
                    self.bytes_up += len(content)
                    time.sleep(8 * len(content) / self.bits_per_s if self.bits_per_s else 0)
                if era == self.era:
                    sink.sendall(content)
            sink.shutdown(socket.SHUT_WR)


@contextmanager
def relay(target):
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield Relay(server, target)
