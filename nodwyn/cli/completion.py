"""`nodwyn completion`: a script made from the commands' own parsers."""

import argparse

from nodwyn.cli.main import COMMANDS, parser_for

_BASH = """\
_nodwyn() {{
    local words word=${{COMP_WORDS[COMP_CWORD]}}
    case $COMP_CWORD:${{COMP_WORDS[1]}} in
        1:*) words='{commands}' ;;
{cases}
    esac
    COMPREPLY=($(compgen -W "$words" -- "$word"))
}}
complete -o default -F _nodwyn nodwyn"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=["bash", "zsh", "fish"])
    parser.epilog = 'For example, in ~/.bashrc: eval "$(nodwyn completion bash)"'


def main(args: argparse.Namespace) -> int:
    words = {name: " ".join(_words(parser_for(name))) for name in COMMANDS}
    if args.shell == "fish":
        print(f"complete -c nodwyn -f -n __fish_use_subcommand -a '{' '.join(COMMANDS)}'")
        for name, offered in words.items():
            print(f"complete -c nodwyn -n '__fish_seen_subcommand_from {name}' -a '{offered}'")
        return 0
    if args.shell == "zsh":
        print("autoload -U +X bashcompinit && bashcompinit")
    cases = "\n".join(f"        *:{name}) words='{offered}' ;;" for name, offered in words.items())
    print(_BASH.format(commands=" ".join(COMMANDS), cases=cases))
    return 0


def _words(parser: argparse.ArgumentParser) -> list[str]:
    words: list[str] = []
    for action in parser._actions:  # argparse has no public way to list them
        long_options = [option for option in action.option_strings if option.startswith("--")]
        words += long_options if action.option_strings else map(str, action.choices or ())
    return words
