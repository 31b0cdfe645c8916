import { type Round, type State, bigRoad, enumValue, formatAmount } from "baccarat-client";

const SUITS: Record<string, string> = { C: "♣", D: "♦", H: "♥", S: "♠" };
const VERDICTS: Record<string, string> = { held: "Verified", failed: "Failed verification" };

export function Result({ felt: { round, verdict } }: { felt: NonNullable<State["felt"]> }) {
  const [winner, reason] = [enumValue(round.winner), enumValue(round.reason).replace("_", " ")];
  return (
    <>
      <div className="hands">
        {Object.entries({ player: round.playerHand, banker: round.bankerHand }).map(([side, hand]) => (
          <figure key={side}>
            <figcaption className={side}>{side} {hand.points}</figcaption>
            {hand.cards.map(([rank, suit], index) => (
              <span key={index} className={`card ${suit}`}>{rank.replace("T", "10") + SUITS[suit]}</span>
            ))}
          </figure>
        ))}
      </div>
      <h2>{winner === "tie" ? "tie" : `${winner} wins: ${reason}`}</h2>
      <p>
        Net {formatAmount(round.net, round)} · {VERDICTS[verdict.status] ?? "Not checked"}
        {verdict.rehearsal && " · Rehearsal"}
      </p>
    </>
  );
}

export function BigRoad({ rounds }: { rounds: Round[] }) {
  return (
    <ol className="road" aria-label="Big road">
      {bigRoad(rounds).map(({ number, row, column, winner, ties, leadingTies }) => (
        <li key={number} className={winner} style={{ gridRow: row + 1, gridColumn: column + 1 }}>
          {winner[0].toUpperCase()}
          <sub className="tie">{ties + leadingTies || ""}</sub>
        </li>
      ))}
    </ol>
  );
}
