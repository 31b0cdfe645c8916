// Reads a tiled log with Go's own transparency log packages.
//
// Arguments: the log's folder, its verifier key, and "entries" to read every entry too. The checkpoint is on standard
// input. It prints the root that the tiles give, once every tile is proved to belong to the checkpoint.
package main

import (
	"encoding/binary"
	"fmt"
	"io"
	"log"
	"os"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

const height = 8

// The paths of C2SP tlog-tiles are Go's without the height, and with "entries" for "data".
var paths = strings.NewReplacer("tile/8/data/", "tile/entries/", "tile/8/", "tile/")

type tiledLog string

func (tiledLog) Height() int                     { return height }
func (tiledLog) SaveTiles([]tlog.Tile, [][]byte) {}

func (folder tiledLog) ReadTiles(tiles []tlog.Tile) (contents [][]byte, err error) {
	for _, tile := range tiles {
		contents = append(contents, must(os.ReadFile(string(folder)+"/"+paths.Replace(tile.Path()))))
	}
	return contents, nil
}

func main() {
	log.SetFlags(0)
	source := tiledLog(os.Args[1])
	opened := must(note.Open(must(io.ReadAll(os.Stdin)), note.VerifierList(must(note.NewVerifier(os.Args[2])))))
	_, rest, _ := strings.Cut(opened.Text, "\n")
	// ParseTree takes no origin but that of Go's own log.
	tree := must(tlog.ParseTree([]byte("go.sum database tree\n" + rest)))

	hashes := tlog.TileHashReader(tree, source)
	for _, tile := range tlog.NewTiles(height, 0, tree.N) {
		// Reading one hash proves its whole tile.
		must(hashes.ReadHashes([]int64{tlog.StoredHashIndex(tile.L*height, tile.N<<height)}))
		leaves := must(source.ReadTiles([]tlog.Tile{tile}))[0]
		if tile.L == 0 && len(os.Args) > 3 {
			tile.L = -1
			if string(hashEntries(must(source.ReadTiles([]tlog.Tile{tile}))[0])) != string(leaves) {
				log.Fatalf("%s: the entries are not the leaves", tile.Path())
			}
		}
	}
	fmt.Println(must(tlog.TreeHash(tree.N, hashes)))
}

func hashEntries(bundle []byte) (leaves []byte) {
	for len(bundle) > 0 {
		end := 2 + int(binary.BigEndian.Uint16(bundle))
		hash := tlog.RecordHash(bundle[2:end])
		leaves, bundle = append(leaves, hash[:]...), bundle[end:]
	}
	return leaves
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
