"""A verb that takes another program's command line after `--`."""

import click


class CommandAfterDashes(click.Command):
    """Hands the verb those words as `argv`."""

    allow_extra_args = True

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        at = args.index("--") if "--" in args else len(args)
        ours = ["--dry-run" if arg == "--dry-run=client" else arg for arg in args[:at]]
        try:
            rest = super().parse_args(ctx, ours)
        except click.NoSuchOption as error:
            if at == len(args) and not error.possibilities:
                ctx.fail(f"No such option {error.option_name}. The agent's command goes after --.")
            raise
        if rest and not ctx.resilient_parsing:
            ctx.fail("The agent's command goes after --.")
        ctx.params["argv"] = args[at + 1 :]
        return rest
