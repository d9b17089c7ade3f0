import socket

from sessiond.client.web import server


def test_a_reply_is_not_held_back_for_an_acknowledgement():
    with server._listen(socket.AF_INET, "127.0.0.1", [0]) as listener, socket.create_connection(listener.getsockname()):
        accepted, _ = listener.accept()
        with accepted:
            assert accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
