// Checks a cosigned proof under a policy, with torchwood on top of Go's sumdb/note and sumdb/tlog.
//
// It reads one JSON question, and answers "ok" or the reason for refusing it.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"

	"filippo.io/torchwood"
	"golang.org/x/mod/sumdb/tlog"
)

func main() {
	var asked struct{ Policy, Proof, Record string }
	if err := json.NewDecoder(os.Stdin).Decode(&asked); err != nil {
		log.Fatal(err)
	}
	policy, err := torchwood.ParsePolicy([]byte(asked.Policy))
	if err != nil {
		log.Fatal(err)
	}
	if err := torchwood.VerifyProof(policy, tlog.RecordHash([]byte(asked.Record)), []byte(asked.Proof)); err != nil {
		fmt.Println(err)
	} else {
		fmt.Println("ok")
	}
}
