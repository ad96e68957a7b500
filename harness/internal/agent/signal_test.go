package agent

import "testing"

// The numbers are those of signal(7) on Linux, with glibc's SIGRTMIN, which Docker and podman both use.
func TestParseSignal(t *testing.T) {
	for name, want := range map[string]int{
		"SIGTERM": 15, "SIGQUIT": 3, "int": 2, "SIGWINCH": 28, "10": 10, "SIGRTMIN+3": 37, "RTMAX-1": 63,
		"": 0, "0": 0, "65": 0, "SIGNOPE": 0,
	} {
		if got, err := ParseSignal(name); (err != nil) != (want == 0) || err == nil && got != want {
			t.Errorf("%q: got %d, %v; want %d", name, got, err, want)
		}
	}
}
