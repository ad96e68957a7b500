//go:build linux

package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	vegeta "github.com/tsenart/vegeta/v12/lib"

	"github.com/cgrouplab/cgrouplab/harness/internal/agent/load"
)

// maxInFlight keeps a server that hangs from taking all the load generator's memory.
const maxInFlight = 10_000

func handle(ctx context.Context, request load.Request) load.Result {
	if request.ListPorts {
		return load.Result{Listening: listening()}
	}
	u, err := url.Parse(request.URL)
	if err != nil {
		return load.Result{Requests: 1, Errors: 1, FirstError: err.Error()}
	}
	address := net.JoinHostPort("127.0.0.1",
		cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme]))
	if !waitForPort(ctx, address, request.PortTimeout) {
		return load.Result{Closed: true, Listening: listening()}
	}

	transport := &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", address)
		},
		TLSClientConfig:     &tls.Config{InsecureSkipVerify: true}, // nobody else can be on this loopback
		MaxIdleConnsPerHost: maxInFlight,
	}
	defer transport.CloseIdleConnections()
	attacker := vegeta.NewAttacker(vegeta.Client(&http.Client{
		Transport: noRetryTransport{transport}, Timeout: request.Timeout,
	}),
		vegeta.Redirects(vegeta.NoFollow), vegeta.MaxBody(request.MaxBody), vegeta.MaxWorkers(maxInFlight))
	defer context.AfterFunc(ctx, func() { attacker.Stop() })()

	target := vegeta.Target{
		Method: cmp.Or(request.Method, http.MethodGet),
		URL:    request.URL,
		Body:   []byte(request.Body),
		Header: http.Header{},
	}
	for name, value := range request.Header {
		target.Header.Set(name, value)
	}
	t := newTally(request)
	t.summary.HostCPUBefore = hostCPU()
	for result := range attacker.Attack(vegeta.NewStaticTargeter(target), t.schedule, 0, "") {
		t.add(result)
		if request.StopOnError && t.summary.FirstError != "" {
			attacker.Stop()
		}
	}
	t.summary.HostCPUAfter = hostCPU()
	return t.report()
}

// hostCPU returns the first line of /proc/stat.
func hostCPU() string {
	stat, _ := os.ReadFile("/proc/stat") // a runtime that hides it also hides stolen time
	line, _, _ := strings.Cut(string(stat), "\n")
	return line
}

// noRetryTransport fails a request that the transport had to send again, as it silently does
// with a GET whose connection the server has dropped.
type noRetryTransport struct{ http.RoundTripper }

func (o noRetryTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	var sent atomic.Int32
	trace := &httptrace.ClientTrace{WroteRequest: func(httptrace.WroteRequestInfo) { sent.Add(1) }}
	reply, err := o.RoundTripper.RoundTrip(r.WithContext(httptrace.WithClientTrace(r.Context(), trace)))
	if err == nil && sent.Load() > 1 {
		return nil, errors.Join(errors.New("the server dropped the connection"), reply.Body.Close())
	}
	return reply, err
}

// waitForPort waits until something accepts connections at an address.
func waitForPort(ctx context.Context, address string, timeout time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		if conn, err := new(net.Dialer).DialContext(ctx, "tcp", address); err == nil {
			return conn.Close() == nil
		}
	}
	return false
}

// listening returns the TCP ports that are open in this network namespace.
func listening() (ports []int) {
	for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		text, _ := os.ReadFile(table) // a host without IPv6 has no tcp6
		for line := range strings.Lines(string(text)) {
			const listen = "0A"
			if fields := strings.Fields(line); len(fields) > 3 && fields[3] == listen {
				_, hex, _ := strings.Cut(fields[1], ":")
				port, _ := strconv.ParseUint(hex, 16, 16)
				ports = append(ports, int(port))
			}
		}
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}
