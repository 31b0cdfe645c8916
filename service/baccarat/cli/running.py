"""How a function becomes a command.

A parameter is an option, unless it is annotated with a function, as in `zone: Annotated[tzinfo, read_zone]`. Then that
maker gives its value, and the maker's own parameters count in the same way. So a shared option is read in one place.
"""

from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from inspect import Parameter, Signature, isfunction, isgeneratorfunction, signature, unwrap
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperOption

from baccarat.base.refusals import Refusal
from baccarat.base.text import check_id
from baccarat.cli.output import fail, wants_json, warn
from baccarat.evidence.canonical import BadEvidence
from baccarat.store.errors import StoreError

_Json = Annotated[bool, typer.Option("--json", envvar="BACCARAT_JSON", help="Print JSON instead of text.")]


def add_command(app: typer.Typer, command: Callable[..., None], panel: str | None = None) -> None:
    """Give a command --json, and end it with one line that names the cause if it fails."""

    def run(context: typer.Context, as_json: _Json = False, **options: Any) -> None:
        before = wants_json.set(as_json)
        try:
            _check_ids(context)
            with ExitStack() as stack:
                _call(command, {**options, "context": context}, stack)
        except BadEvidence as error:
            fail(str(error), failed=True)
        except Refusal as error:
            fail(str(error), reason=error.cause.name, field=error.field)
        except OSError as error:
            fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        except (StoreError, ValueError) as error:
            fail(str(error))
        finally:
            wants_json.reset(before)

    options = _options_of(command) | _options_of(run)
    vars(run)["__signature__"] = Signature(list(options.values()))
    run.__annotations__ = {name: each.annotation for name, each in options.items()}
    app.command(command.__name__.rstrip("_"), cls=_Command, help=command.__doc__, rich_help_panel=panel)(run)


def _maker_of(parameter: Parameter) -> Callable[..., object] | None:
    return next(filter(isfunction, getattr(parameter.annotation, "__metadata__", ())), None)


def _options_of(function: Callable[..., object]) -> dict[str, Parameter]:
    own, shared = dict[str, Parameter](), dict[str, Parameter]()
    for name, each in signature(function).parameters.items():
        if maker := _maker_of(each):
            shared |= _options_of(maker)
        elif each.kind is not each.VAR_KEYWORD:
            own[name] = each.replace(kind=each.KEYWORD_ONLY)
    return own | shared


def _call(function: Callable[..., object], options: dict[str, Any], stack: ExitStack) -> object:
    """A maker that is a `contextmanager` is held open while the command runs."""
    makers = {name: _maker_of(each) for name, each in signature(function).parameters.items()}
    arguments = {name: _call(maker, options, stack) if maker else options[name] for name, maker in makers.items()}
    made: Any = function(**arguments)
    return stack.enter_context(made) if isgeneratorfunction(unwrap(function)) else made


def _check_ids(context: typer.Context) -> None:
    """To the API an empty id means everyone, which an unset shell variable must not ask for."""
    for option in context.command.params:
        if option.metavar == "ID" and (given := context.params[str(option.name)]) is not None:
            for each in given if option.multiple else [given]:
                check_id(each, option.opts[0])


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Warn of each flag whose earlier values are dropped. The values stay unsaid, since some are secrets."""
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(given).items():
            if times > 1 and isinstance(option, TyperOption) and not (option.multiple or option.is_flag):
                warn(f"{max(option.opts, key=len)} takes one value, but was given {times} times; the last one counts")
        return super().parse_args(ctx, args)
