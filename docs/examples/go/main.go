// Plays one pinned round at $BACCARAT_URL with the key in $BACCARAT_API_KEY, and prints its receipt.
package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"log"
	"net/http"
	"os"
	"time"

	"connectrpc.com/connect"

	pb "casino/gen/baccarat/v1"
	"casino/gen/baccarat/v1/baccaratv1connect"
)

func main() {
	game := baccaratv1connect.NewGameServiceClient(&http.Client{Timeout: 10 * time.Second}, os.Getenv("BACCARAT_URL"))
	ctx, call := connect.NewClientContext(context.Background())
	if key := os.Getenv("BACCARAT_API_KEY"); key != "" {
		call.RequestHeader().Set("Authorization", "Bearer "+key)
	}

	seat, err := game.SeatPlayer(ctx, &pb.SeatPlayerRequest{PlayerId: "alice"})
	if err != nil {
		log.Fatal(err)
	}
	played, err := game.PlayRound(ctx, &pb.PlayRoundRequest{
		RequestId:  rand.Text(),
		PlayerId:   "alice",
		TableId:    "punto-banco",
		Bets:       []*pb.Bet{{SpotId: "banker", Stake: 100}},
		Commitment: seat.Commitment,
		ClientSeed: rand.Text(),
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(played.Round.Receipt)
}
