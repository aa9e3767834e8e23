"""HTTP/1.1 with room for the longest query, and a cause for a request that never reaches the routes."""

import json

from uvicorn.protocols.http.h11_impl import H11Protocol

from preping.playbook.selection import MAX_QUERY_CHARACTERS
from preping_cli.web.app import DEFAULT_HEADERS

# A character is up to four bytes, and each of those three when percent-encoded. The rest is for tools and headers.
MAX_HEAD_BYTES = 12 * MAX_QUERY_CHARACTERS + 2**17
_LINGER_SECONDS = 5


class Protocol(H11Protocol):
    _refused = False

    def data_received(self, data: bytes) -> None:
        if not self._refused:
            super().data_received(data)

    def send_400_response(self, msg: str) -> None:
        if self.cycle and not self.cycle.response_complete:
            return super().send_400_response(msg)
        too_long = len(self.conn.trailing_data[0]) > MAX_HEAD_BYTES
        cause = (
            f"The URL and headers are too long. A query has at most {MAX_QUERY_CHARACTERS:,} characters."
            if too_long
            else "The request is not valid HTTP. Is its URL percent-encoded?"
        )
        body = json.dumps({"error": cause})
        headers = {"Content-Type": "application/json", "Content-Length": len(body), "Connection": "close"}
        lines = [f"{name}: {value}" for name, value in (DEFAULT_HEADERS | headers).items()]
        self.transport.write("\r\n".join(["HTTP/1.1 400 Bad Request", *lines, "", body]).encode())
        # Closing while the client still sends would reset the connection, and lose the answer.
        self._refused = True
        self.loop.call_later(_LINGER_SECONDS, self.transport.close)
        return None
