import { type Seat, allowed, formatAmount } from "baccarat-client";
import { useState, useSyncExternalStore } from "react";

import { Notice } from "./Notice";
import { BigRoad, Result } from "./Result";

/** All that it shows comes from the seat's state. Only a rehearsal takes an `outcome` to deal, such as "tie". */
export function Table({ seat, outcome }: { seat: Seat; outcome?: string }) {
  const state = useSyncExternalStore(seat.subscribe, seat.getState);
  const [chosen, choose] = useState("");
  const { table, slip, balance, felt, rounds } = state;
  if (!table || !slip) return <Notice seat={seat} state={state} />;

  const may = allowed(state);
  const chip = table.chips.includes(chosen) ? chosen : table.chips[0];
  return (
    <>
      <h1>{table.name}</h1>
      <p>Balance {balance === null ? "unknown" : formatAmount(balance, table)}</p>
      <div role="status">{felt && <Result felt={felt} />}</div>
      <p className="row spots">
        {slip.spots.map(({ spot, stake }, index) => (
          <button key={spot} className={spot} disabled={!may.add} onClick={() => seat.add(spot, chip)}>
            {table.terms[index].name} <b>{formatAmount(stake, table)}</b>
          </button>
        ))}
      </p>
      <p className="row">
        <select aria-label="Chip" value={chip} onChange={(event) => choose(event.target.value)}>
          {table.chips.map((each) => <option key={each} value={each}>{formatAmount(each, table)}</option>)}
        </select>
        <button disabled={!may.undo} onClick={seat.undo}>Undo</button>
        <button disabled={!may.clear} onClick={seat.clear}>Clear</button>
        <button disabled={!may.rebet} onClick={seat.rebet}>Rebet</button>
        <button disabled={!may.deal} onClick={() => seat.deal({ outcome })}>Deal</button>
      </p>
      <Notice seat={seat} state={state} />
      <BigRoad rounds={rounds} />
    </>
  );
}
