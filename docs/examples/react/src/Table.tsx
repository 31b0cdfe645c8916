import { type House, type Played, type Round, SlipBuilder, type Table as Terms, formatAmount } from "baccarat-client";
import { useState } from "react";

import { BigRoad, Result } from "./Result";

interface Props {
  house: House;
  playerId: string;
  table: Terms;
  atStart: { balance: string; rounds: Round[] };
  /** What to deal, such as "tie". Only a rehearsal takes one. */
  outcome: string | null;
}

export function Table({ house, playerId, table, atStart, outcome }: Props) {
  const [{ balance, rounds }, setSeat] = useState(atStart);
  const [slip, setSlip] = useState(new SlipBuilder(table));
  const [chip, setChip] = useState(table.chips[0]);
  const [played, setPlayed] = useState<Played | null>(null);
  const [error, setError] = useState("");
  const [isDealing, setDealing] = useState(false);
  const problem = slip.problem(balance);

  async function play() {
    const { tableId } = table;
    const seed = outcome ? await house.rehearse({ playerId, tableId, outcome }) : {};
    return house.play({ playerId, tableId, table, bets: slip.bets, ...seed });
  }

  async function deal() {
    setDealing(true);
    setPlayed(null);
    setError("");
    try {
      // If the last slip went unanswered, this finishes it, and stakes nothing new.
      const next = (await house.resume({ playerId })) ?? (await play());
      setPlayed(next);
      setSeat({ balance: next.round.balance ?? balance, rounds: [next.round, ...rounds] });
      setSlip(new SlipBuilder(table));
    } catch (failure) {
      setError((failure as Error).message);
    }
    setDealing(false);
  }

  return (
    <>
      <h1>{table.name}</h1>
      <p>Balance {formatAmount(balance, table)}</p>
      <div role="status">{played ? <Result played={played} /> : "Place your bets"}</div>
      <fieldset aria-label="Slip" disabled={isDealing}>
        <p className="spots">
          {slip.spots.map(({ spot, stake }, index) => (
            <button key={spot} className={spot} onClick={() => setSlip(slip.add(spot, chip, balance))}>
              {table.terms[index].name} <b>{formatAmount(stake, table)}</b>
            </button>
          ))}
        </p>
        <p>
          <select aria-label="Chip" value={chip} onChange={(event) => setChip(event.target.value)}>
            {table.chips.map((each) => <option key={each} value={each}>{formatAmount(each, table)}</option>)}
          </select>
          <button disabled={!slip.canUndo} onClick={() => setSlip(slip.undo())}>Undo</button>
          <button disabled={!slip.total} onClick={() => setSlip(slip.clear())}>Clear</button>
          <button disabled={!rounds.length} onClick={() => setSlip(slip.rebet(rounds[0], balance))}>Rebet</button>
          <button disabled={!slip.total || problem !== null} onClick={deal}>Deal</button>
        </p>
      </fieldset>
      <p role="alert">{(slip.refused ?? problem)?.message ?? error}</p>
      <BigRoad rounds={rounds} />
    </>
  );
}
