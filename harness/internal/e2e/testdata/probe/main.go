// Probe prints what a program can see of its container, and how it is asked to stop.
package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"
)

// lockFile locks 56 MiB of a new file in memory, and stays alive.
func lockFile() {
	const size = 56 << 20
	file, err := os.Create("/locked")
	for written := 0; err == nil && written < size; written += 1 << 16 {
		_, err = file.Write(make([]byte, 1<<16))
	}
	mapped, mapErr := syscall.Mmap(int(file.Fd()), 0, size, syscall.PROT_READ, syscall.MAP_SHARED)
	if err := errors.Join(err, mapErr, file.Sync(), syscall.Mlock(mapped)); err != nil {
		log.Fatal(err)
	}
	fmt.Println("locked")
	time.Sleep(5 * time.Minute)
}

func main() {
	if slices.Contains(os.Args, "lock") {
		lockFile()
	}
	if slices.Contains(os.Args, "health") {
		memory := make([]byte, 40<<20)
		for i := range memory {
			memory[i] = 1
		}
		return
	}
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGINT, syscall.SIGUSR1, syscall.SIGWINCH,
		syscall.Signal(37))

	dir, _ := os.Getwd()
	groups, _ := os.Getgroups()
	input, err := io.ReadAll(os.Stdin)
	stdin, _ := os.Stdin.Stat()
	_, tmpErr := os.Stat("/tmp")
	env := slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "HOSTNAME=") || strings.HasPrefix(v, "CGROUPLAB=")
	})
	slices.Sort(env)
	fmt.Printf("args %q\nuser %d:%d %v\ndir %s\nenv %q\n", os.Args, os.Getuid(), os.Getgid(), groups, dir, env)
	fmt.Printf("stdin %v %q %v\ntmp %v\numask %o\n", stdin.Mode().Type(), input, err, tmpErr, syscall.Umask(0))
	fmt.Println("writes to /data:", os.WriteFile("/data/file", nil, 0o600))
	fmt.Fprintln(os.Stderr, "on standard error")

	switch os.Args[len(os.Args)-1] {
	case "fail":
		os.Exit(42)
	case "die":
		_ = syscall.Kill(os.Getpid(), syscall.SIGHUP)
		time.Sleep(time.Minute)
	case "serve":
		fmt.Println("ready")
		got := (<-signals).(syscall.Signal)
		fmt.Println("stopped by", int(got))
		os.Exit(int(got))
	}
}
