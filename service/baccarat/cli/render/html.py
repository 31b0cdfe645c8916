"""Reports as single HTML files that load nothing and run nothing. Each template extends `base.html`."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from baccarat.base.text import count, printable
from baccarat.game.cards import card_name
from baccarat.game.games.lines import show_name
from baccarat.game.money import show_amount


def render(template: str, **values: object) -> bytes:
    return _environment().get_template(template).render(values).encode()


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("baccarat.cli.render"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_as_text,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(
        amount="{:,}".format, money=show_amount, named=show_name, counted=count, card_name=card_name
    )
    return environment


def _as_text(value: object) -> object:
    # Escaping stops markup, but not the invisible characters that reorder the text around an id.
    return value if isinstance(value, Markup) else printable(str(value))
