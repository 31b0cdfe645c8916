"""Reports as single HTML files that load nothing and run nothing. Each template extends `base.html`."""

from datetime import UTC, datetime

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from baccarat.base.text import count, printable
from baccarat.cli.read.times import show_time
from baccarat.cli.render import words
from baccarat.game.cards import card_name
from baccarat.game.games.lines import show_name
from baccarat.game.money import show_amount

templates = Environment(
    loader=PackageLoader("baccarat.cli.render"),
    autoescape=True,
    undefined=StrictUndefined,
    # Escaping stops markup, but not the invisible characters that reorder the text around an id.
    finalize=lambda value: value if isinstance(value, Markup) else printable(str(value)),
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
templates.globals["words"] = words
templates.filters.update(
    amount="{:,}".format, money=show_amount, named=show_name, counted=count, card_name=card_name, time=show_time
)


def render(template: str, **values: object) -> bytes:
    return templates.get_template(template).render(values, now=datetime.now(UTC)).encode()
