package agent

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// These are Linux's numbers, whatever system the harness runs on; see signal(7).
const (
	SIGKILL = 9
	SIGTERM = 15
	// The C library keeps the first two real-time signals for itself.
	sigRTMin = 34
	// LastSignal is SIGRTMAX.
	LastSignal = 64
)

// signalNames lists the standard signals from 1 on.
var signalNames = strings.Fields(`HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT
	CHLD CONT STOP TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS`)

var signalAliases = map[string]string{
	"IOT": "ABRT", "CLD": "CHLD", "POLL": "IO", "RTMIN": "RTMIN+0", "RTMAX": "RTMAX-0",
}

// ParseSignal reads a signal as STOPSIGNAL names it, such as SIGQUIT, quit, 3 or SIGRTMIN+3.
func ParseSignal(text string) (int, error) {
	name := strings.TrimPrefix(strings.ToUpper(text), "SIG")
	if alias, ok := signalAliases[name]; ok {
		name = alias
	}
	if i := slices.Index(signalNames, name); i >= 0 {
		return i + 1, nil
	}
	base := 0
	if offset, ok := strings.CutPrefix(name, "RTMIN+"); ok {
		base, name = sigRTMin, offset
	} else if offset, ok := strings.CutPrefix(name, "RTMAX-"); ok {
		base, name = LastSignal, "-"+offset
	}
	n, err := strconv.Atoi(name)
	if err != nil || base+n < 1 || base+n > LastSignal {
		return 0, fmt.Errorf("%q is not a signal; write one such as SIGQUIT or 3", text)
	}
	return base + n, nil
}
