"""`sessions completion`."""

from ...arguments import Options, Parser, runs


def completion_parser(parser: Parser) -> None:
    parser.add_argument("shell", choices=["bash", "zsh", "fish"], help="the shell")
    parser.epilog = (
        'In .bashrc or .zshrc: eval "$(sessions completion bash)". In config.fish: sessions completion fish | source'
    )
    runs(parser, _print_script, json=False)


def _print_script(options: Options) -> None:
    from argcomplete.shell_integration import shellcode  # pyright: ignore[reportUnknownVariableType]

    print(shellcode(["sessions"], shell=options.shell))
