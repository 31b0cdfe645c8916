import random
from concurrent.futures import ThreadPoolExecutor

from sqlalchemy import select

from baccarat import RoundFilter
from baccarat.store import indexes, schema
from baccarat.store.location import connect, transaction
from baccarat.store.migrate import migrate
from baccarat.store.queries.search import conditions
from tests.support.server import run
from tests.support.site import slip


async def test_four_or_more_cards_in_any_order_find_every_round_that_has_them(house):
    played = await house.play_many([slip(table_id="punto-banco") for _ in range(60)])
    records, chance = [each.round.receipt.record for each in played], random.Random(1)
    deals = {each["round_id"]: [*each["player_cards"], *each["banker_cards"]] for each in records}
    assert {len(each) for each in deals.values()} == {4, 5, 6}
    for dealt in deals.values():
        cards = chance.sample(dealt, chance.randint(4, len(dealt)))
        found = await house.list_rounds(RoundFilter(cards=tuple(cards)))
        assert {each.round_id for each in found.rounds} == {key for key in deals if set(cards) <= set(deals[key])}


async def test_the_search_can_use_the_index(site, house):
    for cards in (("AS", "AS", "2D", "KH"), ("AS", "3C", "2D", "KH", "TS", "9D")):
        with connect(site.location) as connection, transaction(connection):
            query = select(schema.rounds.c.round_id).where(*conditions(connection, RoundFilter(cards=cards)))
            text = str(query.compile(connection, compile_kwargs={"literal_binds": True}))
            if site.url:
                connection.exec_driver_sql("SET LOCAL enable_seqscan = off")
            plan = connection.exec_driver_sql(f"EXPLAIN {'' if site.url else 'QUERY PLAN'} {text}").all()
        assert indexes.DEALS in str(plan)


async def test_migrate_says_when_it_is_missing_and_builds_it_during_play(site, house):
    await house.play(slip())
    site.sql(f"DROP INDEX {indexes.DEALS}")
    assert "--index-deals" in run("migrate", *site.flags).stdout
    for flags in (["--index-deals"], []):
        assert "--index-deals" not in run("migrate", *site.flags, *flags).stdout


def test_migrations_at_once_take_turns_to_build_what_is_missing(postgres_site):
    postgres_site.sql(*(f"DROP INDEX {name}" for name in indexes.ALL))
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(migrate, [postgres_site.location] * 3))
    with connect(postgres_site.location) as connection:
        assert [name for name in indexes.ALL if not indexes.exists(connection, name)] == [indexes.DEALS]
