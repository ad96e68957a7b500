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

func handle(ctx context.Context, request load.Request, cutTo *atomic.Int64) load.Result {
	if request.ListPorts {
		return load.Result{Listening: listening()}
	}
	targets := make([]vegeta.Target, len(request.Endpoints))
	ready, cancel := context.WithTimeout(ctx, request.PortTimeout)
	defer cancel()
	isOpen := map[string]bool{}
	for i, e := range request.Endpoints {
		u, err := url.Parse(e.URL)
		if err != nil {
			return load.Result{Requests: 1, Errors: 1, FirstError: err.Error()}
		}
		port := cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
		if !isOpen[port] && !waitForPort(ready, port) {
			return load.Result{Closed: true, Listening: listening()}
		}
		if u.Scheme == "tcp" {
			return load.Result{}
		}
		targets[i], isOpen[port] = targetOf(e), true
	}
	result := send(ctx, request, targets, cutTo)
	for request.UntilReady && (result.Status < 200 || result.Status >= 400) && ready.Err() == nil {
		time.Sleep(50 * time.Millisecond)
		result = send(ctx, request, targets, cutTo)
	}
	return result
}

func targetOf(e load.Endpoint) vegeta.Target {
	target := vegeta.Target{
		Method: cmp.Or(e.Method, http.MethodGet), URL: e.URL, Body: []byte(e.Body), Header: http.Header{},
	}
	for name, value := range e.Header {
		target.Header.Set(name, value)
	}
	return target
}

func dialLoopback(ctx context.Context, port string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort("127.0.0.1", port))
}

func send(ctx context.Context, request load.Request, targets []vegeta.Target, cutTo *atomic.Int64) load.Result {
	transport := &http.Transport{
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			_, port, _ := net.SplitHostPort(address) // the transport always gives a port
			return dialLoopback(ctx, port)
		},
		TLSClientConfig:     &tls.Config{InsecureSkipVerify: true}, // nobody else can be on this loopback
		MaxIdleConnsPerHost: maxInFlight,
		// A server closes an idle connection, Gunicorn after 2 s and Node after 5 s. A request that is sent on it at
		// that moment fails through no fault of the server, so the client closes it first.
		IdleConnTimeout: time.Second,
	}
	defer transport.CloseIdleConnections()
	t := newTally(request, cutTo)
	attacker := vegeta.NewAttacker(vegeta.Client(&http.Client{
		Transport: mixTransport{noRetryTransport{transport}, targets, t.endpoints}, Timeout: request.Timeout,
	}),
		vegeta.Redirects(vegeta.NoFollow), vegeta.MaxBody(request.MaxBody), vegeta.MaxWorkers(maxInFlight))
	defer context.AfterFunc(ctx, func() { attacker.Stop() })()

	t.summary.HostCPUBefore = hostCPU()
	for result := range attacker.Attack(vegeta.NewStaticTargeter(targets[0]), t.schedule, 0, "") {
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

// mixTransport sends the target that a request's place in the schedule calls for. A vegeta.Targeter is not told that
// place, and its workers call it in any order.
type mixTransport struct {
	http.RoundTripper
	targets   []vegeta.Target
	endpoints []int
}

func (m mixTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	place, err := strconv.Atoi(r.Header.Get("X-Vegeta-Seq"))
	if err != nil {
		return nil, err
	}
	own, err := m.targets[m.endpoints[place]].Request()
	if err != nil {
		return nil, err
	}
	if password, _ := own.URL.User.Password(); own.URL.User != nil && own.Header.Get("Authorization") == "" {
		own.SetBasicAuth(own.URL.User.Username(), password) // as the client has done for the first target
	}
	return m.RoundTripper.RoundTrip(own.WithContext(r.Context()))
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

// waitForPort waits until something accepts connections on a port.
func waitForPort(ctx context.Context, port string) bool {
	for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		if conn, err := dialLoopback(ctx, port); err == nil {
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
