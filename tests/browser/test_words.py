"""The languages' files, held against each other, the pages and the service. It needs no browser."""

import json
import re

import pytest

from baccarat.base.refusals import Cause
from baccarat.game.games.lines import PUSH, WIN, show_name
from baccarat.game.games.registry import GAMES
from baccarat.game.tables import REHEARSAL_TABLES
from baccarat.machine.wagers import WALLET_WORDS
from tests.support.programs import CHECKOUT
from tests.support.sdk import run_node

WEB = CHECKOUT / "service/baccarat/web"
WORDS = WEB / "assets/words"
LANGUAGES = sorted({path.stem for path in WORDS.glob("*.js")} - {"speak"})
PRELUDE = """
    globalThis.document = { documentElement: {}, querySelectorAll: () => [] };
    const words = await import("./speak.js");
    const names = await import("../view/names.js");
    const given = JSON.parse(process.argv[1]);"""


def evaluate(expression, given=None, language="en"):
    script = f'{PRELUDE} await words.speak("{language}"); console.log(JSON.stringify({expression}));'
    return json.loads(run_node("node", "--input-type=module", "--eval", script, json.dumps(given), cwd=WORDS))


@pytest.fixture(scope="module")
def phrases():
    read = "Promise.all(given.map(async (name) => (await import(`./${name}.js`)).default))"
    return dict(zip(LANGUAGES, evaluate(f"await {read}", LANGUAGES), strict=True))


def placeholders(phrase):
    """The names that its forms use between them. A form for one may spell its count out."""
    forms = [phrase] if isinstance(phrase, str) else phrase.values()
    return {name for form in forms for name in re.findall(r"\{(\w+)\}", form)}


def test_every_language_has_the_same_phrases_with_the_same_placeholders(phrases):
    assert sorted(evaluate("Object.keys(words.LANGUAGES)")) == LANGUAGES
    english = {key: placeholders(phrase) for key, phrase in phrases["en"].items()}
    for language, own in phrases.items():
        assert {key: placeholders(phrase) for key, phrase in own.items()} == english, language
        written = re.findall(r'^  "([^"]+)":', (WORDS / f"{language}.js").read_text(encoding="utf-8"), re.MULTILINE)
        assert written == list(own), f"{language} has a key twice"


@pytest.mark.parametrize("language", ["zh-Hans", "zh-Hant"])
def test_no_chinese_phrase_was_left_in_english(phrases, language):
    bare = {
        key: re.sub(r"\{\w+\}|HTTPS|base64|witness|AdminService.*=|baccarat serve --demo", "", str(phrase))
        for key, phrase in phrases[language].items()
    }
    assert {key: text for key, text in bare.items() if re.search("[a-z]{2}", text)} == {}


def test_the_pages_use_every_phrase_and_no_other(phrases):
    scripts = [path for path in WEB.rglob("*.js") if not {"words", "client", "desk"} & {*path.relative_to(WEB).parts}]
    code = "".join(path.read_text(encoding="utf-8") for path in scripts)
    markup = "".join(path.read_text(encoding="utf-8") for path in WEB.glob("*.html"))
    keys = set(phrases["en"])
    sections = "|".join({key.split(".")[0] for key in keys})
    used = {*re.findall(r'\bsay\("([^"]+)"', code), *re.findall(rf'"((?:{sections})\.[\w.-]+)"', code)}
    used |= {*re.findall(r'data-say[\w-]*="([^"]*)"', markup)}
    assert used - keys == set()
    # These keys end in an id. Those of a check that held or failed start with its status.
    stems = ("held.", "failed.", *re.findall(rf"`((?:{sections})\.[\w.]*)\$\{{", code))
    assert {key for key in keys - used if not key.startswith(stems)} == set()


def test_every_check_has_a_name_and_its_meanings(phrases):
    folders = ("client/evidence", "client/play", "replay")
    code = "".join(path.read_text(encoding="utf-8") for each in folders for path in WEB.glob(f"assets/{each}/*.js"))
    checks = {*re.findall(r'\b(?:run|replayed)\("(\w+)"', code), *re.findall(r'\{ name: "(\w+)", status', code)}
    causes = {*re.findall(r'new Missing\("(\w+)"', code), "unsupported", "slow_clock", "unsigned", "unknown", "damaged"}
    assert {"signature", "slip", "stored"} < checks
    wanted = {f"{section}.{name}" for name in checks for section in ("check", "held", "failed")} - {"held.format"}
    assert (wanted | {f"unchecked.{cause}" for cause in causes}) - set(phrases["en"]) == set()


def test_english_says_of_the_games_what_the_service_says(phrases):
    """So a spot, a line or a rule that the service gains or rewords cannot go untranslated."""
    said = {}
    for game, kind in GAMES.items():
        assert evaluate("names.howToPlay(given)", {"game": f"GAME_{game.name}"}) == list(kind.how_to_play)
        said[f"game.{game}"] = kind.name
        for spot, each in kind.spots.items():
            said |= {f"spot.{spot}": show_name(spot), f"about.{spot}": each.description}
            said |= {f"line.{line.name}": show_name(line.name) for line in each.lines if line.name not in (WIN, PUSH)}
    assert {key: phrases["en"].get(key) for key in said} == said


def test_only_the_services_own_table_names_are_translated():
    tables = [{"name": name} for name in (*(table.name for table in REHEARSAL_TABLES), "Salon privé")]
    assert evaluate("given.map(names.tableName)", tables) == [table["name"] for table in tables]
    *own, operators = evaluate("given.map(names.tableName)", tables, "zh-Hant")
    assert all("百家樂" in name for name in own) and operators == "Salon privé"


def test_every_refusal_has_a_phrase(phrases):
    refusals = [{"reason": cause.name} for cause in Cause] + [{"reason": "", "because": each} for each in WALLET_WORDS]
    *said, later = evaluate("given.map(names.explainRefusal)", [*refusals, {"reason": "OF_A_LATER_RELEASE"}], "pt")
    assert later == phrases["pt"]["refusal.other"]
    assert [refusal for refusal, text in zip(refusals, said, strict=True) if text == later] == []


def test_a_tag_is_matched_by_its_language_and_script():
    matches = {
        "zh-Hant": ["zh-TW", "zh-HK", "zh-MO", "zh-Hant", "zh-Hant-CN", "ZH_tw"],
        "zh-Hans": ["zh", "zh-CN", "zh-SG", "zh-Hans-MO"],
        "pt": ["pt", "pt-BR", "pt-MO"],
        "en": ["en-US"],
        None: ["fr", "", "../speak", "constructor", "x" * 5000],
    }
    expected = {tag: language for language, tags in matches.items() for tag in tags}
    assert dict(zip(expected, evaluate("given.map(words.matchLanguage)", list(expected)), strict=True)) == expected


def test_plurals_and_numbers_follow_the_language_and_a_value_stays_text():
    said = '[0, 1, 12345n].map((count) => words.say("count.credits", { count }))'
    assert evaluate(said) == ["0 credits", "1 credit", "12,345 credits"]
    assert evaluate(said, language="pt") == ["0 créditos", "1 crédito", "12\u00a0345 créditos"]
    assert evaluate('words.say("problem.file", { name: given })', "$& {name}").startswith("$& {name} is")
