"""The group of verbs. `--help` loads this module and no verb, so keep its imports few."""

import atexit
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from io import TextIOWrapper
from typing import Any

import click
from click.shell_completion import CompletionItem

from boundedrun.cli.errors import Exit, Misuse, did_you_mean

_TAKE_A_VALUE = ("-n", "--namespace", "-o", "--output", "--context", "--kubeconfig")
_SWITCHES = ("-A", "--all-namespaces", "--local")
# Verbs that users of kubectl and docker type from habit, and ours that do the same job.
_HABITS = {
    "get": ("list", "status"),
    "ls": ("list", "status"),
    "ps": ("list",),
    "list": ("status",),
    "describe": ("status",),
    "show": ("status",),
    "rm": ("delete",),
    "cancel": ("stop",),
    "suspend": ("stop",),
}


class Verbs(click.Group):
    """Each verb is the `command` of the module of that name in `package`."""

    def __init__(self, name: str, package: str, sections: dict[str, dict[str, str]], **options: Any) -> None:
        super().__init__(name, **options)
        self._package = package
        self._sections = sections
        self._summaries = {verb: text for verbs in sections.values() for verb, text in verbs.items()}

    def __call__(self, *args: Any, **options: Any) -> Any:
        """The process's entry point. Looking for garbage would be a quarter of a short command's time."""
        gc.set_threshold(200_000, 2, 2)
        atexit.register(gc.freeze)
        return super().__call__(*args, **options)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self._summaries)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"{self._package}.{cmd_name}").command if cmd_name in self._summaries else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self._summaries))
        for title, verbs in self._sections.items():
            with formatter.section(title):
                formatter.write_dl([(verb.ljust(width), summary) for verb, summary in verbs.items()])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        verbs = [verb for verb in self._summaries if verb.startswith(incomplete)]
        options = click.Command.shell_complete(self, ctx, incomplete)
        return [CompletionItem(verb, help=self._summaries[verb]) for verb in verbs] + options

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _plain_endings():
            if any("\udc80" <= character <= "\udcff" for character in "".join(args)):
                raise Misuse("An argument is not UTF-8 text. Convert it, or check the terminal's encoding.")
            return super().parse_args(ctx, _verb_first(args))

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in self._summaries and not ctx.resilient_parsing:
            ctx.fail(f"No such command {args[0]!r}.{self._hint(args[0])}")
        return super().resolve_command(ctx, args)

    def _hint(self, typed: str) -> str:
        if typed in ("apply", "edit"):
            return f" Use `kubectl {typed}`."
        if typed == "version":
            return " Use `boundedrun --version`."
        meant = next((verb for verb in _HABITS.get(typed, ()) if verb in self._summaries), typed)
        return did_you_mean(meant, self._summaries)

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, TextIOWrapper):
            sys.stdout.reconfigure(errors="replace")  # a terminal that is not UTF-8 still gets the rest
        with _plain_endings():
            return super().invoke(ctx)


def _verb_first(args: list[str]) -> list[str]:
    """Moves kubectl's options from before the verb to behind it, where they are declared."""
    at = 0
    while at < len(args) and args[at].startswith(_TAKE_A_VALUE + _SWITCHES):
        at += 2 if args[at] in _TAKE_A_VALUE else 1
    return args[at : at + 1] + args[:at] + args[at + 1 :] if at < len(args) else []


@contextmanager
def _plain_endings() -> Iterator[None]:
    try:
        yield
    except click.exceptions.NoArgsIsHelpError:
        raise
    except click.UsageError as error:
        cause = error.format_message()
        stop = "" if cause.endswith((".", "?", "?)")) else "."
        see_help = f" See `{error.ctx.command_path} --help`." if error.ctx else ""
        raise Misuse(cause + stop + see_help) from error
    except KeyboardInterrupt:
        raise click.exceptions.Exit(Exit.INTERRUPTED) from None
