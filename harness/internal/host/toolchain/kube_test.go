package toolchain

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestDownloadsAreHeldToTheirChecksums(t *testing.T) {
	var etcd bytes.Buffer
	zipped := gzip.NewWriter(&etcd)
	archive := tar.NewWriter(zipped)
	if err := errors.Join(archive.WriteHeader(&tar.Header{Name: "etcd-v3.5.21-linux-amd64/etcd", Mode: 0o755}),
		archive.Close(), zipped.Close()); err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch path := r.URL.Path; {
		case strings.HasSuffix(path, ".sha256"):
			fmt.Fprintf(w, "%x", sha256.Sum256([]byte("program")))
		case strings.HasSuffix(path, "SUMS"):
			fmt.Fprintf(w, "%x  etcd.tar.gz\n", sha256.Sum256(etcd.Bytes()))
		case strings.HasSuffix(path, ".gz"):
			fmt.Fprint(w, etcd.String())
		case path == "/bad/kubelet":
			fmt.Fprint(w, "another")
		default:
			fmt.Fprint(w, "program")
		}
	}))
	defer server.Close()

	dir := t.TempDir()
	err := downloadKube(t.Context(), dir, server.URL+"/good/", server.URL+"/")
	if _, missing := kubeIn(dir); err != nil || missing != nil {
		t.Error(err, missing)
	}
	if err := downloadKube(t.Context(), t.TempDir(), server.URL+"/bad/", server.URL+"/"); err == nil ||
		!strings.Contains(err.Error(), "kubelet does not match") {
		t.Errorf("got %v", err)
	}
}
