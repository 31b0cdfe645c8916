// The npm client's column of interfaces.py. Prints each feature's milliseconds, a figure for each player.

import { connect } from "../../service/baccarat/web/assets/client/index.js";

const { url, keys, players, sixSpots } = JSON.parse(process.argv[2]);
const FEATURES = {
  "The tables": (house) => house.tables(),
  "A seat": (house, playerId) => house.seat({ playerId }),
  "A slip": (house, playerId) => house.play({ playerId, tableId: "three-card", bets: { banker: 100 } }),
  "A slip of six spots": (house, playerId) => house.play({ playerId, tableId: "side-bets", bets: sixSpots }),
  "A player's standing": (house, playerId) => house.getPlayer({ playerId }),
  "A round's proofs": (house, _, roundId) => house.evidence({ roundId }),
  "5 rounds": (house, playerId) => house.history({ playerId, pageSize: 5 }),
  "500 rounds": (house, playerId) => house.history({ playerId, pageSize: 500 }),
  "500 events": (house, playerId) => house.statement({ playerId, pageSize: 500 }),
};

const times = {};
for (const { playerId, roundId, token } of players) {
  const house = connect({ url, token, keys });
  for (const [name, feature] of Object.entries(FEATURES)) {
    const started = performance.now();
    await feature(house, playerId, roundId);
    (times[name] ??= []).push(performance.now() - started);
  }
}
console.log(JSON.stringify(times));
