/** Which tables take bets, and who keeps their money. */

import { tableButton } from "../actions.js";
import { code, fine, foreign, heading, panel, row, table, tag } from "../parts.js";
import { call } from "../service.js";

/** @type {Record<string, string>} */
const KEEPERS = {
  WALLET_CREDITS: "This service, as credits",
  WALLET_OPERATOR: "The operator's wallet",
  WALLET_HOST: "The operator's own system",
};

export async function tablesPage() {
  const { tables = [] } = await call("GameService/ListTables", {});
  const rows = tables.map(({ tableId, name, wallet, currency, open }) =>
    row(
      [foreign(name), fine(code(tableId))],
      [KEEPERS[wallet], currency && fine(currency)],
      open ? tag("held", "Open") : tag("failed", "Closed"),
      tableButton(!open, tableId),
    ),
  );
  const about = "A table takes bets when both it and all play are open.";
  const allClosed = tables.every(({ open }) => !open);
  return {
    title: "Tables",
    parts: [
      heading("", "Tables", about, allClosed && tableButton(true), tableButton(false)),
      panel("All tables", table(["Table", "Who keeps the money", "Status", ""], rows)),
    ],
  };
}
