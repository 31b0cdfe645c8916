from sqlalchemy import event, select

from baccarat.base.clock import new_id
from baccarat.store import schema
from baccarat.store.location import connect, transaction
from baccarat.store.postgres.statements import among


def test_a_list_of_ids_is_a_constant_of_the_plan(postgres_site):
    """One that is cast from text is parsed again for each row that a scan meets."""
    ids, bet_id = [new_id(1), new_id(2)], schema.wagers.c.bet_id
    with connect(postgres_site.location) as connection, transaction(connection):

        @event.listens_for(connection, "before_cursor_execute", retval=True)
        def explain(connection, cursor, statement, parameters, *_):
            return f"EXPLAIN {statement}", parameters

        plan = connection.execute(select(bet_id).where(among(bet_id, ids))).cursor.fetchall()
    assert f"ANY ('{{{','.join(ids)}}}'::uuid[])" in str(plan)
