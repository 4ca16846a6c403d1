"""The `risenv` command. Each command has a file of its own, and imports what is heavy only when it runs."""

import functools
import io
import signal
import sys
from collections import Counter
from collections.abc import Callable
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from risenv.errors import RisenvError, one_line

COMMANDS = (
    "list",
    "describe",
    "evaluate",
    "train",
    "adapt",
    "leaderboard",
    "render",
    "coverage",
    "record",
    "check",
    "trace",
)
INTERRUPTED = 130

app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"risenv {version('risenv')}")
        raise typer.Exit


@app.callback()
def _root(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """A benchmark for tracking users from multi-band CSI seen through a RIS or a DMA."""


def _with_plain_errors(command: Callable[..., None]) -> Callable[..., None]:
    """Turn bad input and Ctrl-C into one line and an exit status."""

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        try:
            return command(**arguments)
        except KeyboardInterrupt:
            message, status = "Interrupted.", INTERRUPTED
        except BrokenPipeError:
            raise  # as in `risenv list | head`, which typer ends quietly
        except OSError as error:
            cause = f"{error.filename}: {error.strerror}." if error.filename else error
            message, status = f"Error: {cause}", 1
        except (RisenvError, MemoryError) as error:
            message, status = f"Error: {str(error) or 'Out of memory.'}", 1
        print(one_line(message), file=sys.stderr)
        raise typer.Exit(status)

    return run


class _Command(TyperCommand):
    """Refuses a second value for an option that takes one. The parser would keep the last without a word."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        *_, given = self.make_parser(ctx).parse_args(args.copy())
        for option, times in Counter(given).items():
            if times > 1 and not (option.multiple or getattr(option, "is_flag", False)):
                ctx.fail(f"{option.opts[0]} is given {times} times, and `{ctx.command_path}` takes one.")
        return super().parse_args(ctx, args)


for _name in COMMANDS:
    app.command(_name, cls=_Command)(_with_plain_errors(getattr(import_module(f"risenv.cli.{_name}"), _name)))


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a redirected stream's code page may lack a character
        sys.stdout.reconfigure(errors="backslashreplace")
    sys.path.append(str(Path.cwd()))  # so that `module:object` finds the user's own modules
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a batch system's time-out also keeps the work
    app(prog_name="risenv")
