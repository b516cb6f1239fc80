// A catalogue that keeps its products in memory and makes garbage for each request.
package main

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"net/http"
	"time"
)

type product struct {
	Name  string   `json:"name"`
	Price int      `json:"price"`
	Tags  []string `json:"tags"`
}

//go:noinline
func sign(body []byte) string {
	digest := sha256.Sum256(body)
	for i := 0; i < extraHashes; i++ {
		digest = sha256.Sum256(digest[:])
	}
	return hex.EncodeToString(digest[:8])
}

func main() {
	port := flag.String("port", "8080", "the port to listen on")
	wait := flag.Duration("wait", 0, "how long each request waits, as if for a database")
	flag.Parse()

	catalogue := map[int]*product{}
	for id := 0; id < 20000; id++ {
		catalogue[id] = &product{fmt.Sprint("tea ", id), id % 97, []string{"green", "loose"}}
	}
	http.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(*wait)
		var page []*product
		for id := 0; id < 10; id++ {
			page = append(page, catalogue[id])
		}
		body, _ := json.Marshal(page)
		w.Header().Set("ETag", sign(body))
		w.Header().Set("Content-Type", "application/json")
		w.Write(body)
	})
	log.Fatal(http.ListenAndServe("0.0.0.0:"+*port, nil))
}
