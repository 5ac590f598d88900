"""The class of every command: it refuses what the parser would pass over in silence."""

from collections import Counter
from typing import Any

from typer.core import TyperCommand

from boxwright.core.errors import BoxwrightError


class StrictCommand(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if not ctx.resilient_parsing:  # as it is while the shell completes a word
            values, _, given = self.make_parser(ctx).parse_args(args=list(args))
            for option, count in Counter(given).items():
                if option.param_type_name != "option":
                    continue
                name = "/".join([*option.opts, *option.secondary_opts])
                if count > 1 and not option.multiple:
                    raise BoxwrightError(f"{name} is given {count} times; give it once")
                if values.get(option.name or "") == "":
                    raise BoxwrightError(f"{name} is empty; give it a value, or leave it out")
        return super().parse_args(ctx, args)
