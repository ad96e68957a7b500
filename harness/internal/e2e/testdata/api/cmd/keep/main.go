// Keep is a service that keeps BYTES for each request, until it holds MOST such blocks. Its heap is large from the
// start, so that a short load ends before its next collection.
package main

import (
	"bytes"
	"log"
	"net/http"
	"os"
	"strconv"
	"sync"
)

func main() {
	size, _ := strconv.Atoi(os.Getenv("BYTES"))
	most, _ := strconv.Atoi(os.Getenv("MOST"))
	var mu sync.Mutex
	kept := [][]byte{bytes.Repeat([]byte{1}, 100<<20)}
	log.Fatal(http.ListenAndServe(":8080", http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if len(kept) <= most {
			kept = append(kept, bytes.Repeat([]byte{1}, size))
		}
	})))
}
