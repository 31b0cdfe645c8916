"""AuditService's GetReport."""

import asyncio

from baccarat.api.access import Caller
from baccarat.api.messages.reports import report_message
from baccarat.api.messages.rounds import read_time
from baccarat.house.archive import Archive
from baccarat.store.queries.search import RoundFilter
from baccarat.v1 import audit_pb2 as pb


async def get_report(house: Archive, caller: Caller, request: pb.GetReportRequest) -> pb.GetReportResponse:
    start_time, end_time = read_time(request, "start_time"), read_time(request, "end_time")
    wanted = RoundFilter(
        player_id=request.player_id or None, table_id=request.table_id or None, start_time=start_time, end_time=end_time
    )
    page = await house.reports.page(wanted, time_zone=request.time_zone or "UTC", page_token=request.page_token)
    # Hundreds of rows would keep the event loop from play for tens of milliseconds.
    return await asyncio.to_thread(report_message, page.report, page.next_page_token)
