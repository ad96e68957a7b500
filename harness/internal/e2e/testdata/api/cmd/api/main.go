// Api stands for a user's server, which knows nothing of cgrouplab.
package main

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
)

var (
	flavour = "plain"
	index   = bytes.Repeat([]byte("needle in a haystack "), 1<<20)

	mu     sync.Mutex
	leaked [][]byte
)

func main() {
	config, _ := os.ReadFile("/etc/api/config")
	fmt.Printf("%s, %s, %s\n", flavour, bytes.TrimSpace(config), os.Getenv("API_TOKEN"))
	http.HandleFunc("/search", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, bytes.Count(bytes.Clone(index[:128<<10]), []byte("needle")))
	})
	http.HandleFunc("/leak", func(http.ResponseWriter, *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		leaked = append(leaked, bytes.Clone(index[:1<<20]))
	})
	http.HandleFunc("/page", func(w http.ResponseWriter, r *http.Request) {
		size, _ := strconv.Atoi(r.FormValue("bytes"))
		fmt.Fprintf(w, "%s!", index[:size-1])
	})
	var calls atomic.Int32
	http.HandleFunc("/flaky", func(http.ResponseWriter, *http.Request) {
		if calls.Add(1) == 3 {
			panic(http.ErrAbortHandler)
		}
	})
	http.HandleFunc("/echo", func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); r.Method+r.Header.Get("X-Word")+string(body) != "PUTab" {
			w.WriteHeader(http.StatusBadRequest)
		}
	})
	log.Fatal(http.ListenAndServe(":8080", nil))
}
