"""The dashboard and the HTTP API: a client of the socket, in a process of its own.

`server` listens, `auth` lets a request in, and `app` routes it to `api/` or `pages/`. Both use `exchange`.
"""
