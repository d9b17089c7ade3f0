"""`sessions completion`."""

from ...arguments import Options, Parser, set_handler


def configure_completion(parser: Parser) -> None:
    parser.add_argument("shell", choices=["bash", "zsh", "fish"], help="the shell")
    parser.epilog = (
        'In .bashrc or .zshrc: eval "$(sessions completion bash)". In config.fish: sessions completion fish | source'
    )
    set_handler(parser, run_completion, json=False)


def run_completion(options: Options) -> None:
    from argcomplete.shell_integration import shellcode  # pyright: ignore[reportUnknownVariableType]

    print(shellcode(["sessions"], shell=options.shell))
