"""The dashboard's styles and scripts. They are read once, so that an upgrade cannot change them under older pages."""

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from .pages.renderer import STATIC

_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml", ".txt": "text/plain"}
# By its path under /static: each file's contents and media type.
_FILES = {
    path.relative_to(STATIC).as_posix(): (path.read_bytes(), _MEDIA_TYPES[path.suffix])
    for path in STATIC.rglob("*")
    if path.suffix in _MEDIA_TYPES
}


async def _serve(request: Request) -> Response:
    if request.path_params["path"] not in _FILES:
        raise HTTPException(404)
    contents, media_type = _FILES[request.path_params["path"]]
    return Response(contents, media_type=media_type)


ROUTE = Route("/static/{path:path}", _serve)
