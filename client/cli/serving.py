"""`sessions mcp`."""

from ...protocol.errors import Unavailable
from .arguments import Options, Parser, runs


def mcp_parser(parser: Parser) -> None:
    parser.epilog = "An agent starts it. It needs the extra `mcp`."
    parser.add_argument("--read-only", action="store_true", help="leave out the tools that write records and memory")
    runs(parser, _mcp, json=False)


def _mcp(options: Options) -> None:
    try:
        from ..mcp.server import build
    except ImportError as error:
        raise Unavailable(
            f"`sessions mcp` needs the extra `mcp` ({error}); in a clone, `pipx install --force '.[mcp]'`"
        ) from None
    build(options.read_only).run("stdio")
