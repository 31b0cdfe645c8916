import { type Seat, type State, formatAmount, noticeOf } from "baccarat-client";

const REMEDIES = { refresh: "Try again", cancel: "Cancel the bet" };

export function Notice({ seat, state }: { seat: Seat; state: State }) {
  return (
    <div className="notice">
      <p role="alert">{inWords(state)}</p>
      {noticeOf(state).remedies.map((remedy) => (
        <button key={remedy} onClick={() => seat[remedy]()}>{REMEDIES[remedy]}</button>
      ))}
    </div>
  );
}

/** This does not compile while a kind of notice has no words. */
function inWords(state: State): string {
  const notice = noticeOf(state);
  const money = (amount: bigint) => formatAmount(amount, state.table ?? {});
  const time = (text: string) => new Date(text).toLocaleString();
  const name = (spot: string) => state.table?.terms.find(({ spotId }) => spotId === spot)?.name;
  switch (notice.kind) {
    case "loading": return "Loading…";
    case "place_bets": return "Place your bets.";
    case "paced": return "The next round opens in a moment.";
    case "dealing": case "retrying": return "Dealing…";
    case "cancelling": return "Cancelling…";
    case "no_tables": case "no_such_table": return "There is no such table.";
    case "session_ended": return "Your session has ended.";
    case "not_answering": return "The table is not answering.";
    case "wallet_not_answering": return "Your wallet is not answering.";
    case "bet_unknown": return "We do not know yet whether your bet played.";
    case "bet_cancelled": return "Your bet did not play.";
    case "too_late_to_cancel": return "Your bet had already played.";
    case "round_lost": return `Please give support this id: ${notice.requestId}`;
    case "suspended": return "Your account is suspended.";
    case "excluded": return `You are excluded until ${time(notice.until)}.`;
    case "table_closed": return "This table is closed.";
    case "rules_changed": return "The rules have changed. Check them before you deal.";
    case "limit_reached": {
      const until = notice.resumesAt ? ` until ${time(notice.resumesAt)}` : "";
      return `Your loss limit leaves ${money(notice.left)} to stake${until}.`;
    }
    case "balance_too_low": return `You have only ${money(notice.balance)}.`;
    case "stake_below_minimum": return `${name(notice.spot)} needs at least ${money(notice.limit)}.`;
    case "stake_above_maximum": return `${name(notice.spot)} takes at most ${money(notice.limit)}.`;
    case "stake_off_step": return `${name(notice.spot)} takes multiples of ${money(notice.limit)}.`;
    case "money_on_its_way": return `${money(notice.amount)} is on its way to your wallet.`;
    case "house_suspect": return "The house turned bets away that it had seen. Stop, and keep your receipts.";
    case "refused": case "bad_evidence": return notice.message;
  }
}
