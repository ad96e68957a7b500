//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// writeLog writes the log of a start that has ended, as the kubelet lays it out, and returns the link to it.
func writeLog(t *testing.T, id string, restarts, lines int) (link string) {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "default_web_uid", "app")
	target, link := fmt.Sprintf("%s/%d.log", dir, restarts), logs+"web_default_app-"+id+".log"
	text := strings.Repeat("2026-01-01T00:00:00.000000000Z stdout F line\n", lines)
	for _, err := range []error{os.Mkdir(filepath.Dir(dir), 0o700), os.Mkdir(dir, 0o700),
		os.WriteFile(target, []byte(text), 0o600), os.Symlink(target, link)} {
		if err != nil {
			t.Fatal(err)
		}
	}
	return link
}

func TestTheStartsOfAContainerAreInOrder(t *testing.T) {
	logs = t.TempDir() + "/"
	want := strings.Split("lkjihgfedcba", "")
	for restarts, id := range want {
		writeLog(t, id, restarts, 1)
	}
	var got []string
	for _, c := range (containers{}).collect(nil) {
		got = append(got, c.ID)
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestALongLogIsReadToItsEndAfterTheKubeletHasRemovedIt(t *testing.T) {
	logs = t.TempDir() + "/"
	const lines = 20_000
	link := writeLog(t, "a", 0, lines)
	known, got := containers{}, 0
	for more := true; more; {
		response := known.collect(nil)
		if len(response) != 1 {
			t.Fatalf("after %d lines, a response has %d containers", got, len(response))
		}
		got, more = got+strings.Count(response[0].Stdout, "line\n"), response[0].MoreOutput
		if err := os.RemoveAll(link); err != nil {
			t.Fatal(err)
		}
	}
	if got != lines {
		t.Errorf("got %d lines, want %d", got, lines)
	}
}

func TestAResponseSaysWhenNoMoreOutputIsComing(t *testing.T) {
	logs = t.TempDir() + "/"
	link := writeLog(t, "a", 0, 1)
	known := containers{}
	known.collect(nil)
	// The log is replaced by an empty one, as it is in a rotation.
	target, err := os.Readlink(link)
	if err := errors.Join(err, os.Rename(target, target+".old"), os.WriteFile(target, nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	for _, want := range []bool{true, false} {
		if got := known.collect(nil); len(got) != 1 || got[0].MoreOutput != want {
			t.Fatalf("got %+v, want MoreOutput %t", got, want)
		}
	}
}
